"""Opens zip, tar and compressed files in memory, and refuses those that expand without reason."""

import gzip
import io
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from benchrefresh.common.errors import InputError
from benchrefresh.common.text import MAX_FILE_BYTES

MAX_MEMBERS = 200_000
# Real benchmarks and logs shrink 4 to 30 times. Small files may shrink as much as they like.
MAX_RATIO = 200
ALWAYS_ALLOWED_BYTES = 50_000_000
ZIP_ZSTANDARD = 93  # what Inspect's newer logs use; zipfile reads it only from Python 3.14


class Allowance:
    """How much one file on disk may expand to, with every archive inside it."""

    def __init__(self, name: str, packed_bytes: int) -> None:
        self.name = name
        self.limit = self.left = min(MAX_FILE_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * packed_bytes))

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise InputError(
                f"{self.name}: expands to over {self.limit:,} bytes, which is the limit ({MAX_RATIO} times its size, "
                f"and {MAX_FILE_BYTES:,} at most). If it is sound, unpack or split it."
            )

    def read(self, stream: IO[bytes] | gzip.GzipFile) -> bytes:
        chunks = []
        while chunk := stream.read(1 << 22):
            self.spend(len(chunk))
            chunks.append(chunk)
        return b"".join(chunks)


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    from zstandard import ZstdError

    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, ZstdError, struct.error, EOFError, OSError) as error:
        raise InputError(f"{name}: not a whole archive ({error}). Download or pack it again.") from None
    except (NotImplementedError, ValueError) as error:
        raise InputError(f"{name}: cannot be unpacked ({error}). Unpack it yourself.") from None


def _zstandard(content: bytes) -> IO[bytes]:
    from zstandard import ZstdDecompressor

    return ZstdDecompressor().stream_reader(io.BytesIO(content), read_across_frames=True)


def decompress(content: bytes, name: str, allowance: Allowance) -> bytes:
    with _unpacking(name):
        is_gzip = content.startswith(b"\x1f\x8b")
        return allowance.read(gzip.GzipFile(fileobj=io.BytesIO(content)) if is_gzip else _zstandard(content))


def unzip(content: bytes, name: str, allowance: Allowance) -> dict[str, bytes]:
    with _unpacking(name), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        _check_count(len(members), name)
        allowance.spend(sum(member.file_size for member in members))
        return {member.filename.replace("\\", "/"): _member(archive, member, content, name) for member in members}


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, content: bytes, name: str) -> bytes:
    if member.flag_bits & 1:
        raise InputError(f"{name}: is protected by a password. Unpack it yourself.")
    if member.compress_type == ZIP_ZSTANDARD:
        start = member.header_offset + 30 + sum(struct.unpack_from("<HH", content, member.header_offset + 26))
        unpacked = _zstandard(content[start : start + member.compress_size]).read(member.file_size)
        if zlib.crc32(unpacked) != member.CRC:
            raise zipfile.BadZipFile(f"bad checksum for {member.filename}")
        return unpacked
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError("only deflate and zstandard are read")  # the others cannot be stopped at a size
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def untar(content: bytes, name: str, allowance: Allowance) -> dict[str, bytes]:
    members = {}
    with _unpacking(name), tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        for count, member in enumerate(archive, 1):
            _check_count(count, name)
            if member.isfile() and (stream := archive.extractfile(member)):
                members[member.name] = allowance.read(stream) if member.issparse() else stream.read()
    return members


def _check_count(count: int, name: str) -> None:
    if count > MAX_MEMBERS:
        raise InputError(f"{name}: holds more files than the limit of {MAX_MEMBERS:,}. Split it.")
