"""What kind of file this is, by its first bytes."""

import re
import stat
import zipfile
from enum import Enum, auto
from pathlib import Path

from fastac.errors import InputError
from fastac.models.readers.lines import binary, decoding

CASSANDRA = (".mdp", ".pomdp")
SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".json", ".jsonl"),
    *(".npy", ".npz", ".mat", ".gz", *CASSANDRA),
)
"""What tells a model's name from a trace's."""

_UNREAD = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as a plain .xlsx",
    rb"\x89HDF": "an HDF5 file, such as a trace, and not a model",
    rb"\x80[\x02-\x05]": "a pickle, which could run code. Load it yourself, and pass what it holds",
    rb"PAR1|ARROW1": "a Parquet or Arrow file. Read it with pandas, and pass the DataFrame",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not by gzip. Unpack it",
    rb"numStates\s+\d+\s+numActions": 'not a plain table. Keep only its "transition" lines, and '
    "give --columns _,state,action,next_state,reward,probability",
    rb"# Created by Octave": "in Octave's text format. Save it with save -v7",
}


class Container(Enum):
    TEXT = auto()
    CASSANDRA = auto()
    JSON = auto()
    WORKBOOK = auto()
    NPY = auto()
    NPZ = auto()
    MATLAB = auto()


def container(path: Path) -> Container:
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path}: not a file.")
    with binary(path) as file, decoding(path, "a compressed file"):
        head = file.read(2**16)
        if not head:
            raise InputError("it is empty.")
        for signature, what in _UNREAD.items():
            if re.match(signature, head):
                raise InputError(f"this is {what}.")
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _zipped(zipfile.ZipFile(path).namelist())
    if head.startswith(b"\x93NUMPY"):
        return Container.NPY
    if head[124:128] in (b"\0\1IM", b"\1\0MI", b"\0\2IM"):
        return Container.MATLAB
    if path.suffix.lower() == ".mat" and b"\0" in head[:4]:  # version 4 has no signature
        return Container.MATLAB
    text = head.decode("utf-8-sig", "replace").replace("\r", "\n")
    if re.match(r"""\s*(\[\s*([{\[\]]|[-\d.,\s]+\]\s*$)|\{\s*(["'}]|\d+:))""", text):
        return Container.JSON
    suffixes = {*Path(path.name.lower()).suffixes[-2:]}
    if suffixes & {".json", ".jsonl"} and "{" in text:  # so that the fault is put in JSON's terms
        return Container.JSON
    text = re.sub("#.*", "", text)
    said = {*re.findall(r"(?<!\S)(discount|values|states|actions|T|R)\s*:", text)}
    is_named = suffixes & {*CASSANDRA}
    if said >= {"states", "actions", "T"} or (is_named and (said or not text.strip())):
        return Container.CASSANDRA
    return Container.TEXT


def _zipped(members: list[str]) -> Container:
    if "xl/workbook.xml" in members:
        return Container.WORKBOOK
    if members and not any(name.endswith(".npy") for name in members):
        raise InputError("this zip file is no .xlsx or .npz. Unpack it, or save it as one.")
    return Container.NPZ
