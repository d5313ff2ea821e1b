from pathlib import Path

from . import generated_files

for path, text in generated_files().items():
    (Path(__file__).parents[2] / path).write_text(text, encoding="utf-8")
