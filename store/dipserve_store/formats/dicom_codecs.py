"""A pydicom plug-in that decodes 12-bit JPEG, lossless JPEG and JPEG-LS with imagecodecs."""

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

_JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)


def is_available(syntax: str) -> bool:
    return syntax in (*_JPEG, *uid.JPEGLSTransferSyntaxes)


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    if runner.transfer_syntax in _JPEG:
        # The dataset says what the colours are, and pydicom converts them.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg_decode(frame, colorspace=space, outcolorspace=space)
    else:
        values = imagecodecs.jpegls_decode(frame)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    return values.tobytes()


def plugin_for(syntax: uid.UID) -> str:
    """The `decoding_plugin` to ask pydicom for. An empty name leaves the choice to it."""
    return "imagecodecs" if is_available(syntax) else ""


for _syntax in filter(is_available, uid.AllTransferSyntaxes):
    get_decoder(_syntax).add_plugin(plugin_for(_syntax), (__name__, decode_frame.__name__))
