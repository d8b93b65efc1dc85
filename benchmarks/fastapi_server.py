"""A model's server as its user would write it: FastAPI, Pillow and ONNX Runtime. uvicorn runs it.

The variable MODEL names the ONNX file, and THREADS says how many each worker gives ONNX Runtime.
"""

import io
import json
import os

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from fastapi import FastAPI, Request
from PIL import Image, ImageOps

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["THREADS"])
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
metadata = session.get_modelmeta().custom_metadata_map
classes, steps = json.loads(metadata["classes"]), json.loads(metadata["preprocessing"])
app = FastAPI()


def pixels_of(body: bytes) -> np.ndarray:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(body))).convert("RGB")
    for step in steps:
        if step["op"] == "resize":
            height, width = step.get("size") or [
                step["shorter_side"] * side // min(image.size) for side in (image.height, image.width)
            ]
            image = image.resize((width, height), Image.Resampling[step["filter"].upper()])
        else:
            height, width = step["size"]
            top, left = round((image.height - height) / 2), round((image.width - width) / 2)
            image = image.crop((left, top, left + width, top + height))
    return np.asarray(image, np.float32).transpose(2, 0, 1)[None] / 255


@app.post("/predict")
async def predict(request: Request) -> dict[str, object]:
    logits = session.run(["logits"], {"image": pixels_of(await request.body())})[0][0]
    odds = np.exp(logits - logits.max())
    return {"label": classes[logits.argmax()], "probabilities": (odds / odds.sum()).tolist()}
