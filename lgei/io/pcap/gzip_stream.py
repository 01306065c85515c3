"""Decompress gzip with ISA-L, which is about three times as fast as zlib."""

from collections.abc import Buffer
from io import RawIOBase
from pathlib import Path

from isal import isal_zlib

from lgei.core.errors import FileError

MAX_GZIP_RATIO = 100  # Real captures compress by a factor of 2 to 10.
_UNCHECKED_SIZE = 2**26  # Decompressed bytes that are exempt from MAX_GZIP_RATIO.
_INPUT_CHUNK_SIZE = 2**16  # At most this much is lost before a corrupt byte.
_GZIP_WBITS = 31


class GzipStream(RawIOBase):
    """The content of a gzip file up to its first break, which `isal.igzip` would partly discard.

    Attributes
    ----------
    is_broken : bool
        Whether reading ended at truncated or corrupt data.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb")
        self._decompressor = isal_zlib.decompressobj(_GZIP_WBITS)
        self._input, self._output_size, self.is_broken = b"", 0, False

    def readinto(self, buffer: Buffer) -> int:
        """Fill `buffer`, unless the data ends, and return the number of bytes."""
        output, size = memoryview(buffer), 0
        while size < len(output) and not self.is_broken:
            self._input = self._input or self._file.read(_INPUT_CHUNK_SIZE)
            if self._decompressor.eof:  # Another member, zero padding, or the end of the file.
                if not self._input:
                    break
                self._input = self._input.lstrip(b"\0")
                if not self._input:
                    continue
                self._decompressor = isal_zlib.decompressobj(_GZIP_WBITS)
            decompressor = self._decompressor
            try:
                chunk = decompressor.decompress(self._input, len(output) - size)
            except isal_zlib.error:  # type: ignore[misc]  # Its stub declares an instance.
                self.is_broken = True
                break
            self.is_broken = not (chunk or self._input or decompressor.eof)
            self._input = (
                decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail
            )
            output[size : size + len(chunk)] = chunk
            size += len(chunk)
        self._output_size += size
        if self._output_size > max(_UNCHECKED_SIZE, MAX_GZIP_RATIO * self._file.tell()):
            raise FileError(self._path, f"decompresses to over {MAX_GZIP_RATIO} times its size")
        return size

    def close(self) -> None:
        """Close the file."""
        self._file.close()
        super().close()
