"""PlantVillage's maps of which photos show the same leaf."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.files.tables import csv_table
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.formats.taxonomy.labels import spelling


def add_leaf_groups(tree: Tree, records: list[Record]) -> None:
    from_tables = _from_tables(tree)
    leaves = _from_json(tree) or from_tables
    for record in records if leaves else ():
        found = leaves.get(_shot(record.name), {})
        label = spelling((record.label or "").rpartition("/")[2])
        # Shot names repeat between classes, and some maps are not named as their class is.
        leaf = found.get(label) or (next(iter(found.values())) if len(found) == 1 else None)
        if leaf and not record.group:
            record.group = f"{label}:{leaf}"


def is_leaf_map(header: list[str]) -> bool:
    return list(map(spelling, header[:2])) == ["filename", "leaf"]


def _from_json(tree: Tree) -> dict[str, dict[str, str]]:
    """`{"rs_hl 1735": ["Apple___healthy:::1.0"]}`"""
    leaves: dict[str, dict[str, str]] = defaultdict(dict)
    for name in tree.ending("leaf-map.json"):
        document = tree.json(name)
        tree.used.add(name)
        for shot, entries in document.items() if isinstance(document, dict) else ():
            for entry in entries if isinstance(entries, list) else ():
                leaves[_shot(shot)][spelling(str(entry).partition(":::")[0])] = str(entry)
    return leaves


def _from_tables(tree: Tree) -> dict[str, dict[str, str]]:
    leaves: dict[str, dict[str, str]] = defaultdict(dict)
    for name in tree.ending(".csv"):
        rows = []
        with suppress(InputError):  # a table that labels photos is refused elsewhere
            rows = [row for _, row in csv_table(tree, name).rows]
        if rows and is_leaf_map(rows[0]):
            tree.used.add(name)
            table = spelling(Path(name).stem)
            for row in rows[1:]:
                if len(row) > 1 and row[1]:
                    leaves[_shot(row[0])][table] = f"{table}:{row[1]}"
    return leaves


def _shot(name: str) -> str:
    """`<uuid>___RS_HL 1735 copy.JPG` is the shot `rs_hl 1735`."""
    shot = name.rpartition("/")[2].rpartition("___")[2].lower()
    for ending in ("_final_masked", "copy", ".jpg", ".jpeg", ".png"):
        shot = shot.partition(ending)[0]
    return shot.strip()
