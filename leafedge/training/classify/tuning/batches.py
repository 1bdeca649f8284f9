"""Training batches: augmented, repeatable from the seed, and quick on large photos."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import InterpolationMode, v2

from leafedge._support.machine import usable_cores
from leafedge.formats.manifest import Photo
from leafedge.imaging.preprocess import Preprocessing
from leafedge.training.cache import ArrayCache
from leafedge.training.classify.features import PLAIN, input_for, open_photo, open_view
from leafedge.training.classify.recipes import Recipe

_LARGE_FILE = 300_000  # bytes; smaller photos decode as fast as a cached copy reads


class Photos(Dataset):
    """A key of (index, seed) gives (uint8 HWC pixels, index). Without a seed, no augmenting.

    The indices count the photos of each view in turn.
    """

    def __init__(
        self, views: dict[str, list[Photo]], preprocessing: Preprocessing, recipe: Recipe
    ) -> None:
        self.photos = [photo for each in views.values() for photo in each]
        self._views = [view for view, each in views.items() for _ in each]
        self.preprocessing = preprocessing
        self._augment = augmentation(recipe, preprocessing)
        self._side = round(preprocessing.short_side / max(recipe.min_crop_area, 0.25) ** 0.5)
        self._cache = ArrayCache("reduced", np.uint8, preprocessing, self._side)

    def __getitem__(self, key: tuple[int, int | None]) -> tuple[Tensor, int]:
        index, seed = key
        image = self._reduced(self.photos[index], self._views[index], as_input=seed is None)
        if seed is not None:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                image = self._augment(image)
        return torch.tensor(np.asarray(image)), index

    def _reduced(self, photo: Photo, view: str, as_input: bool) -> Image.Image:
        """The model's input, or the whole view at the most pixels that augmenting can use."""
        key = photo.id, view, as_input
        if (kept := self._cache.get(*key)) is not None:
            width, height = kept[:8].view(np.uint32).tolist()
            return Image.fromarray(kept[8:].reshape(height, width, 3))
        if as_input:
            image = Image.fromarray(input_for(photo, self.preprocessing, view))
        else:
            is_plain, side = view == PLAIN, self._side
            image = open_photo(photo, side).pixels if is_plain else open_view(photo, view, side)
            if min(image.size) > self._side:
                image = v2.functional.resize(image, [self._side])
        if photo.path.stat().st_size > _LARGE_FILE:
            header = np.array(image.size, np.uint32).view(np.uint8)
            self._cache.put(np.concatenate([header, np.asarray(image).ravel()]), *key)
        return image


def augmentation(recipe: Recipe, preprocessing: Preprocessing) -> v2.Compose:
    size = round(preprocessing.width * recipe.train_scale)
    side = round(preprocessing.short_side * recipe.train_scale)
    resampling = InterpolationMode(preprocessing.filter)
    if recipe.min_crop_area < 1:
        crop = [v2.RandomResizedCrop(size, (recipe.min_crop_area, 1), interpolation=resampling)]
    else:
        resized = (side, side) if recipe.square_resize else side
        crop = [v2.Resize(resized, resampling), v2.RandomCrop(size)]
    jitter = recipe.colour_jitter
    return v2.Compose(
        [
            *crop,
            v2.RandomHorizontalFlip(recipe.flip_chance),
            v2.RandomVerticalFlip(recipe.flip_chance),
            v2.RandomRotation(recipe.rotation, InterpolationMode.BILINEAR),
            v2.ColorJitter(jitter, jitter, jitter, recipe.hue_jitter),
            v2.RandomGrayscale(recipe.grey_chance),
        ]
    )


def epoch_keys(
    count: int, chances: Tensor | None, batch_size: int, seed: int, rank: int, ranks: int
) -> list[list[tuple[int, int | None]]]:
    """This process's share of one epoch's batches. All processes get as many, of 2 or more."""
    generator = torch.Generator().manual_seed(seed)
    if chances is None:
        order = torch.randperm(count, generator=generator)
    else:
        order = torch.multinomial(chances, count, replacement=True, generator=generator)
    seeds = torch.randint(2**62, (count,), generator=generator)
    keys = list(zip(order.tolist(), seeds.tolist(), strict=True))
    batch_size = max(batch_size, 2 * ranks)
    batches = [keys[start : start + batch_size] for start in range(0, count, batch_size)]
    return [batch[rank::ranks] for batch in batches if len(batch) >= 2 * ranks]


def batches(
    dataset: Photos,
    keys: Sequence[list[tuple[int, int | None]]],
    workers: int,
    device: torch.device,
) -> Iterator[tuple[Tensor, Tensor]]:
    on_gpu = device.type == "cuda"
    # On a CPU the cores are better spent on the model.
    workers = min(workers, usable_cores() if on_gpu else usable_cores() // 4)
    loader = DataLoader(dataset, batch_sampler=keys, num_workers=workers, pin_memory=on_gpu)
    for pixels, indices in loader:
        yield pixels.to(device, non_blocking=True), indices.to(device)


def plain_batches(
    dataset: Photos, recipe: Recipe, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    keys: list[tuple[int, int | None]] = [(index, None) for index in range(len(dataset.photos))]
    size = recipe.batch_size
    grouped = [keys[start : start + size] for start in range(0, len(keys), size)]
    return batches(dataset, grouped, recipe.workers, device)
