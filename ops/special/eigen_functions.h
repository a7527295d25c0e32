// The special functions that come from Eigen, which is slow to compile and so stays in one file.
#pragma once

namespace runnel::internal::eigen {

double BesselI0e(double x);
double BesselI1e(double x);
double BesselK0(double x);
double BesselK0e(double x);
double BesselK1(double x);
double BesselK1e(double x);
double Ndtri(double p);
double Digamma(double x);

}  // namespace runnel::internal::eigen
