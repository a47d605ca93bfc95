// Names the point of a plot that is under the pointer, or that was tapped.

const POINTER_REACH = 14; // Pixels.

for (const plot of document.querySelectorAll(".plot[data-points]")) {
  const points = JSON.parse(plot.dataset.points); // Shares of the width and height, and text.
  const tip = plot.querySelector(".tip");

  function show({ clientX, clientY }) {
    const box = plot.getBoundingClientRect();
    const distance = ([x, y]) => Math.hypot(box.left + x * box.width - clientX, box.bottom - y * box.height - clientY);
    const nearest = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    const [x, y, text] = nearest;
    tip.hidden = distance(nearest) > POINTER_REACH;
    tip.textContent = text;
    tip.style = `left:${100 * x}%;top:${100 * (1 - y)}%;--shift:${-100 * x}%`;
  }

  plot.addEventListener("pointermove", show);
  plot.addEventListener("click", show);
  plot.addEventListener("mouseleave", () => (tip.hidden = true));
}
