from .charts import draw_ablation_chart, draw_pdr_chart
from .results import load_results
from .templates import DOCS_DIRECTORY, render_pages

results = load_results()
for path, text in render_pages(results).items():
    path.write_text(text)
draw_pdr_chart(results, DOCS_DIRECTORY / "drops.svg")
draw_ablation_chart(results, DOCS_DIRECTORY / "ablation.svg")
