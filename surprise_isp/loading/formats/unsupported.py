"""Formats that we do not read, by their first bytes, and what to do with each."""

import re

_THEN = "and pass the result to load_ratings"
JSON_DOCUMENT = f"one JSON document, not JSON Lines. Read it with pandas.read_json, {_THEN}."
_FORMATS = {
    rb".{257}ustar": "a tar archive. Unpack it, and give the ratings file.",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive. Unpack it, and give the ratings file.",
    rb"\x04\x22\x4d\x18|\x1f\x9d": "compressed with lz4 or compress. Decompress it first.",
    rb"%%MatrixMarket": f"a Matrix Market file. Read it with scipy.io.mmread, {_THEN}.",
    rb"MATLAB \d": f"a MATLAB file. Read its matrix with scipy.io.loadmat, {_THEN}.",
    rb"\x93NUMPY": f"a NumPy array. Read it with numpy.load, {_THEN}.",
    rb"\x80[\x02-\x05]": f"a pickle, which can run code. If you trust it, unpickle it, {_THEN}.",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as CSV or .xlsx.",
    rb"SQLite format 3": f"an SQLite database. Query it with pandas.read_sql, {_THEN}.",
    rb"\x89HDF": f"an HDF5 file. Read it with pandas.read_hdf, {_THEN}.",
    rb"ORC[\x00-\x1f]|Obj\x01|FEA1": "an ORC, Avro or Feather 1 file. Save it as Parquet.",
    rb"\xff\xff\xff\xff": f"an Arrow stream. Open it with pyarrow.ipc.open_stream, {_THEN}.",
    rb"RD[XA]\d\n|X\n\0\0": "an R data file. Save the table with write.csv.",
    rb"%PDF-|\x89PNG|\xff\xd8\xff": "a PDF or an image, not a table.",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with git lfs pull.",
    rb"\s*(?i:<\?xml|<!doctype|<html)": "XML or a web page, not a table. Did a download fail?",
    rb"\s*(\[\s*[\[{]|\{\s*\n)": JSON_DOCUMENT,
    rb"\d+:\r?\n\d+,": (
        "in the Netflix Prize layout, with each item on a line of its own above its ratings. "
        "Put the item into every row."
    ),
}
# Zip archives, by a member that gives them away.
_ARCHIVES = {
    "format.npy": f"a SciPy sparse matrix. Read it with scipy.sparse.load_npz, {_THEN}.",
    ".npy": f"an archive of NumPy arrays. Read one with numpy.load, {_THEN}.",
    "content.xml": "an OpenDocument file. Save it as CSV or .xlsx.",
    "[Content_Types].xml": "an Office file, but no .xlsx workbook. Save it as CSV or .xlsx.",
}


def refuse_other_formats(start: bytes) -> None:
    for pattern, what in _FORMATS.items():
        if re.match(pattern, start, re.S):
            raise ValueError(f"it is {what}")


def refuse_other_archives(members: list[str]) -> None:
    for ending, what in _ARCHIVES.items():
        if any(member.endswith(ending) for member in members):
            raise ValueError(f"it is {what}")
