"""The loaders against NumPy, pandas, Pillow and PyTorch's FFT."""

import wave

import numpy as np
import pandas as pd
import pytest
import torch
from harness import run_lua, to_lua
from PIL import Image, ImageOps

DTYPES = ["?", "u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def samples(loader: str, path, options: str = "{}") -> np.ndarray:
    source = f"""local data = ml.data.{loader}({to_lua(str(path))}, {options})
    local rows = {{}}
    for i = 1, #data do rows[i] = data:get(i):unsqueeze(1) end
    local all = rows[1]
    for i = 2, #rows do all = ml.concat({{ all, rows[i] }}, 1) end
    return {{ all = all }}"""
    return run_lua(source)["all"].numpy()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    values = np.random.default_rng(1).integers(0, 100, (30, 41, 17))
    arrays = {
        f"{order}{dtype}{layout}": np.asarray(values, order + dtype, layout)
        for dtype in DTYPES
        for order in "<>"
        for layout in "CF"
    }
    save(tmp_path / "all.npz", **arrays)
    got = run_lua(f"return ml.read({to_lua(str(tmp_path / 'all.npz'))})")
    assert got.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(got[name].numpy(), array)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_csv_numbers_are_the_nearest_floats(tmp_path, separator, decimal):
    random = np.random.default_rng(1)
    values = random.normal(size=(200, 20)) * 10.0 ** random.integers(-30, 30, (200, 20))
    frame = pd.DataFrame(values).add_prefix("c")
    frame.to_csv(tmp_path / "t.csv", sep=separator, decimal=decimal)
    np.testing.assert_array_equal(samples("csv", tmp_path / "t.csv"), values.astype("f4"))


@pytest.mark.parametrize("size", [(20, 30), (150, 97)])
def test_images(tmp_path, pick, size):
    kinds = [(mode, "png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    kinds += [(mode, "jpg") for mode in ("L", "RGB", "CMYK") * 3] + [("RGB", "bmp")]
    expected = []
    for index, (mode, ending) in enumerate(kinds):
        noise = Image.frombytes("RGBA", (5, 4), pick.randbytes(80))
        image = noise.resize((pick.randint(40, 400), pick.randint(40, 400)), Image.BICUBIC)
        exif, path = Image.Exif(), tmp_path / f"{index:02}.{ending}"
        exif[0x112] = index % 8 + 1
        image.convert(mode).save(path, exif=exif, progressive=index % 2)
        upright = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
        flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
        expected.append(np.asarray(flat.convert("RGB").resize(size[::-1], Image.BILINEAR)))
    got = samples("images", tmp_path, f"{{ size = {{ {size[0]}, {size[1]} }} }}")
    errors = np.abs(got.transpose(0, 2, 3, 1) * 255 - np.stack(expected))
    lossless = [ending != "jpg" for _, ending in kinds]
    assert errors[lossless].max() < 1.01
    assert errors.mean(axis=(1, 2, 3)).max() < 2  # a large JPEG is decoded at a reduced size


def test_log_mel(tmp_path):
    levels = np.random.default_rng(1).integers(-20000, 20000, 16000).astype("<i2")
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(levels.tobytes())
    frames = torch.tensor(levels / 32768).unfold(0, 400, 160) * torch.hann_window(400)
    power = torch.fft.rfft(frames, 512).abs().square().numpy()
    corners = 700 * (np.geomspace(1, 1 + 8000 / 700, 42) - 1)
    bands = [np.interp(np.arange(257) * 31.25, corners[i : i + 3], [0, 1, 0]) for i in range(40)]
    expected = np.log(power @ np.transpose(bands) + 1e-6)
    np.testing.assert_allclose(samples("audio", tmp_path)[0], expected, atol=1e-3)
