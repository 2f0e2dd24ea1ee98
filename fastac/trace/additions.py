"""What a user has added to a trace with h5py: notes and datasets, which a new copy must keep."""

from collections.abc import Container

import h5py

_OF_SCALES = "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"
"""These point into their own file."""


def carry_over(source: h5py.Group, copy: h5py.Group, but: Container[str] = ()) -> None:
    """Give the copy every attribute, dataset and group that it lacks, `but` some paths."""
    for key in source.attrs.keys() - {*copy.attrs, *_OF_SCALES}:
        copy.attrs[key] = source.attrs[key]
    for name in source if isinstance(source, h5py.Group) else ():
        if isinstance(link := source.get(name, getlink=True), h5py.SoftLink):
            copy[name] = link
            continue
        if source[name].name[1:] in but:
            continue
        if name not in copy:
            source.copy(name, copy, without_attrs=True)
        carry_over(source[name], copy[name], but)
