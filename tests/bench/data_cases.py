"""The `data` group: from files in the page cache to samples in memory."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import Case, Effort, Result, Work, default_threads, lua_side, race, torch_side


def _race(call: str, theirs: list[Callable[[], Work]], effort: Effort) -> Result:
    ours = lua_side(f"return function() local data <close> = ml.data.{call} end")
    return race(ours, [torch_side(prepare) for prepare in theirs], effort)


def _csv(rows: int, numbers: int, texts: int, digits: int, effort: Effort) -> Result:
    """pandas only parses: it neither encodes the categories nor makes one array."""
    import pandas as pd  # slow to import, so only for this group

    random = np.random.default_rng(1)
    values = random.uniform(0, 256, (rows, numbers)).round(digits)
    frame = pd.DataFrame(values if digits else values.astype(int)).add_prefix("x")
    for name in [*(f"kind{i}" for i in range(texts)), "label"]:
        frame[name] = random.choice(["Red", "Green", "Light blue", "Yellow"], rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        frame.to_csv(path, index=False)
        call = f'csv("{path}", {{ label = "label" }})'
        return _race(call, [lambda: partial(pd.read_csv, path)], effort)


def _write_photos(folder: Path, ending: str, count: int, shape: tuple[int, int]) -> None:
    from PIL import Image

    random = np.random.default_rng(1)
    for index in range(count):
        smooth = Image.fromarray(random.integers(20, 235, (8, 8, 3), "u1")).resize(shape[::-1])
        grainy = np.asarray(smooth).clip(0, 240) + random.integers(0, 12, (*shape, 1), "u1")
        path = folder / f"class{index % 4}" / f"{index}.{ending}"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(grainy).save(path, quality=90, compress_level=3)


def _images(ending: str, count: int, shape: tuple[int, int], size: int, effort: Effort) -> Result:
    """The best of Pillow and torchvision's decoders, alone and on as many threads as Moonlet."""
    from torchvision import datasets, io
    from torchvision.transforms import v2

    def prepare(folder: str, native: bool, threads: int) -> Work:
        torch.set_num_threads(1)
        decode = partial(io.decode_image, mode="RGB") if native else datasets.folder.pil_loader
        transform = v2.Compose([v2.Resize((size, size)), v2.PILToTensor()])
        pool = ThreadPoolExecutor(threads)

        def load() -> None:
            data = datasets.ImageFolder(folder, transform, loader=decode)
            parts = [range(first, len(data), threads) for first in range(threads)]
            list(pool.map(lambda part: [data[i] for i in part], parts))

        return load

    with tempfile.TemporaryDirectory() as folder:
        _write_photos(Path(folder), ending, count, shape)
        theirs = [
            partial(prepare, folder, native, threads)
            for native in (False, True)
            for threads in {1, default_threads()}
        ]
        return _race(f'images("{folder}", {{ size = {size} }})', theirs, effort)


def data() -> list[Case]:
    return [
        Case("CSV, 20,000 rows of 20 decimals", partial(_csv, 20_000, 20, 0, 5)),
        Case("CSV, 10,000 rows of 20 full doubles", partial(_csv, 10_000, 20, 0, 15)),
        Case("CSV, 1,000 rows of 784 integers", partial(_csv, 1_000, 784, 0, 0)),
        Case("CSV, 30,000 rows of 4 decimals and 6 words", partial(_csv, 30_000, 4, 6, 2)),
        Case("24 JPEG, 375×500 to 224", partial(_images, "jpg", 24, (375, 500), 224)),
        Case("4 JPEG, 1200×1600 to 96", partial(_images, "jpg", 4, (1200, 1600), 96)),
        Case("12 PNG, 256×256 to 128", partial(_images, "png", 12, (256, 256), 128)),
        Case("200 PNG, 32×32", partial(_images, "png", 200, (32, 32), 32)),
    ]
