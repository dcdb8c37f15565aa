/* global data, byId, state, drawSummary, drawOverview, drawDetails, drawFlameGraph, drawTables */

document.title = `gputrace: ${data.title}`;
document.querySelector("h1").textContent = data.title;
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
byId("theme").onclick = () => {
  document.documentElement.classList.toggle("dark");
  dispatchEvent(new Event("resize"));
};
drawSummary();
drawOverview();
drawDetails();
drawFlameGraph();
drawTables();
state.load();
