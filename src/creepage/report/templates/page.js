// Plots are drawn only as they come into view, so that a page of 200 files opens at once.
function draw(plot) {
  if (plot.data) return;
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  const size = { width: plot.clientWidth || 520, height: 280 };
  Plotly.newPlot(plot, data, { ...layout, ...size }, {
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  });
}

const watcher = new IntersectionObserver(
  (changes) => changes.forEach((change) => change.isIntersecting && draw(change.target)),
  { rootMargin: "400px" },
);
document.querySelectorAll(".plot").forEach((plot) => watcher.observe(plot));

addEventListener("beforeprint", () => {
  document.querySelectorAll(".plot").forEach((plot) => {
    if (!plot.closest("details:not([open]), [hidden]")) draw(plot);
  });
});

addEventListener("hashchange", () => {
  document.querySelector(":target details")?.setAttribute("open", "");
});

document.getElementById("unfold")?.addEventListener("click", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
});

document.getElementById("filter")?.addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  document.querySelectorAll("#overview tbody tr").forEach((row, index) => {
    const entry = document.getElementById(`entry-${index + 1}`);
    const causes = [...entry.querySelectorAll(".candidate")].map((cause) => cause.textContent);
    const text = `${row.textContent} ${causes}`.toLowerCase();
    row.hidden = entry.hidden = !text.includes(wanted);
  });
});
