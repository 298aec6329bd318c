"""Complex numbers are out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

fft = ifft = rfft = irfft = fft2 = ifft2 = rfft2 = irfft2 = out_of_scope(
    "Fourier transforms, which need complex tensors"
)

__getattr__ = lazy_names(__name__)
