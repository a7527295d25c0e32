// The special functions that come from Eigen, which is slow to compile and so stays in one file.
#pragma once

namespace runnel::internal::eigen {

double BesselI0(double x);
double BesselI0e(double x);
double BesselI1(double x);
double BesselI1e(double x);
double BesselJ0(double x);
double BesselJ1(double x);
double BesselK0(double x);
double BesselK0e(double x);
double BesselK1(double x);
double BesselK1e(double x);
double BesselY0(double x);
double BesselY1(double x);
double Ndtri(double p);

// These stop after a fixed number of terms, which is too few where `a` is above about 50,000.
double Igamma(double a, double x);
double Igammac(double a, double x);
double IgammaGradA(double a, double x);
double GammaSampleGrad(double a, double x);
double Betainc(double a, double b, double x);

// Takes a step for each integer between a negative `q` and 0.
double Zeta(double s, double q);

}  // namespace runnel::internal::eigen
