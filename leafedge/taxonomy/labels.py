"""A label is `crop/disease` in lower snake case."""

HEALTHY = "healthy"
UNNAMED_CROP = "plant"  # stands in until --crop names the crop


def crop_of(label: str) -> str:
    return label.partition("/")[0]


def disease_of(label: str) -> str:
    return label.partition("/")[2]
