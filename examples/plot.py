"""Plots a table in Jupyter, and saves the picture as rain.png."""

from pathlib import Path

from sandbar import Sandbox

LOAD = """
import csv
rain = {row["month"]: int(row["mm"]) for row in csv.DictReader(open("rain.csv"))}
print("the wettest month is", max(rain, key=rain.get))
"""
PLOT = """
import matplotlib.pyplot as plt
plt.bar(rain.keys(), rain.values())
plt.ylabel("mm")
plt.show()
"""

with Sandbox(plugins=["jupyter"], memory="1g") as s:
    s.write("rain.csv", "month,mm\nJan,78\nFeb,59\nMar,91\nApr,44\n")
    for code in (LOAD, PLOT):  # the kernel keeps `rain` from one cell to the next
        cell = s.run_cell(code)
        if cell.error:
            raise SystemExit(cell.output)
        print(cell.output, end="")
    Path("rain.png").write_bytes(cell.images[0])
