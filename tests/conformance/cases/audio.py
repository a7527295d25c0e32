"""WAV files, speech features, Fourier transforms and complex numbers."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import c64, f32, i32, string


def record(c):
    _wav(c)
    _speech_features(c)
    _transforms(c)
    _complex(c)


def _wav(c):
    for channels in [1, 3]:
        audio = c.x([40, channels], f32, -1.2, 1.2)
        c.op("EncodeWav", audio=audio, sample_rate=c.p(44100))
        file = c.feed(tf.audio.encode_wav(audio.value, 8000).numpy(), string)
        for wanted, samples in product([-1, 2], [-1, 0, 7, 55]):
            c.op("DecodeWav", contents=file, desired_channels=wanted, desired_samples=samples)
    c.op("EncodeWav", audio=c.x([0, 2]), sample_rate=8000)
    c.bad("DecodeWav", "truncated", contents=c.feed(file.value.item()[:-3], string))
    c.bad("DecodeWav", "not a WAV", contents=c.feed(b"OggS and the rest of it", string))


def _speech_features(c):
    for (samples, window, stride), squared in product(
        [(300, 100, 45), (64, 64, 1), (90, 2, 13), (200, 33, 70), (10, 16, 4)], [False, True]
    ):
        c.op(
            "AudioSpectrogram", input=c.x([samples, c.int(1, 2)], f32, -1, 1),
            window_size=window, stride=stride, magnitude_squared=squared,
        )
    for bins, rate, attrs in [
        (257, 16000, {}),
        (129, 8000, dict(dct_coefficient_count=40, lower_frequency_limit=0)),
        (33, 44100, dict(upper_frequency_limit=9000, filterbank_channel_count=20)),
        (65, 16000, dict(filterbank_channel_count=1, dct_coefficient_count=1)),
    ]:
        c.op("Mfcc", spectrogram=c.x([2, 2, bins], f32, 0, 9), sample_rate=c.p(rate), **attrs)

    def keyword_features(file):
        audio, rate = tf.audio.decode_wav(file, 1, 1200)
        powers = tf.raw_ops.AudioSpectrogram(
            input=audio, window_size=480, stride=320, magnitude_squared=True
        )
        return tf.raw_ops.Mfcc(spectrogram=powers, sample_rate=rate)

    file = tf.audio.encode_wav(c.array([900, 1], f32, -1, 1), 16000).numpy()
    c.graph("keyword_features", keyword_features, c.feed(file, string))


def _transforms(c):
    for length in [1, 2, 3, 6, 16, 45, 77, 101, 202, 256]:
        batch = c.shape(c.int(0, 2), 1, 2)
        for op in ["FFT", "IFFT"]:
            c.op(op, input=c.x([*batch, length], c64))
        c.op("RFFT", input=c.x([*batch, length + c.pick([0, 3])]), fft_length=c.p([length]))
        bins = length // 2 + 1 + c.pick([0, 2])
        c.op("IRFFT", input=c.x([*batch, bins], c64), fft_length=c.p([length]))
    for height, width in [(4, 6), (5, 7), (1, 8), (43, 2), (3, 1)]:
        for op in ["FFT2D", "IFFT2D"]:
            c.op(op, input=c.x([2, height, width], c64))
        lengths, more = [height, width], c.int(0, 1)
        c.op("RFFT2D", input=c.x([2, height + more, width + 1]), fft_length=c.p(lengths))
        bins = width // 2 + 1 + more
        c.op("IRFFT2D", input=c.x([2, height + 1, bins], c64), fft_length=c.p(lengths))
    c.op("FFT", input=c.x([0, 4], c64))
    c.op("RFFT", input=c.x([0, 4]), fft_length=[4])
    c.bad("RFFT", "at least 8", "[2,5]", input=c.x([2, 5]), fft_length=c.feed([8], i32))

    def filtered(x):
        bins = tf.signal.stft(x, 32, 8)
        phase = tf.exp(1j * tf.cast(tf.math.angle(bins), c64))
        return tf.signal.inverse_stft(tf.cast(tf.sqrt(tf.abs(bins)), c64) * phase, 32, 8)

    c.graph("stft_and_back", filtered, c.x([2, 100]), slack=5)
    for depth, height, width in [(2, 3, 4), (3, 2, 5), (4, 1, 1), (1, 3, 2)]:
        for op in ["FFT3D", "IFFT3D"]:
            c.op(op, input=c.x([2, depth, height, width], c64))
        lengths, more = [depth, height, width], c.int(0, 1)
        larger = [2, depth + more, height + c.int(0, 1)]
        c.op("RFFT3D", input=c.x([*larger, width + more]), fft_length=c.p(lengths))
        c.op("IRFFT3D", input=c.x([*larger, width // 2 + 1 + more], c64), fft_length=c.p(lengths))


def _complex(c):
    corners = [0, 1, -1, 1j, -1j, complex(-1, -0.0), 3e30 + 4e30j, 3e-30 - 4e-30j]
    for z in [c.x([3, 7], c64), c.feed(corners, c64), c.x([], c64), c.x([0], c64)]:
        c.op("ComplexAbs", x=z)
        for op in ["Real", "Imag", "Angle", "Conj"]:
            c.op(op, input=z)
    c.op("ComplexAbs", x=c.feed([complex(np.inf, 1), complex(np.nan, 1)], c64))
    for real, imag in [([9], [9]), ([], [5]), ([4, 1], [3]), ([2, 40], [])]:
        c.op("Complex", real=c.x(real), imag=c.x(imag))
