"use strict";

const natural = new Intl.Collator("en", { numeric: true });

// Loci are sorted by their lead rows, and the other rows within each locus. Empty cells go last.
function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const numeric = heading.classList.contains("number");
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return cell.dataset.value ?? cell.textContent;
  };
  const compare = (first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === "" || b === "") return (a === "") - (b === "");
    return sign * (numeric ? a - b : natural.compare(a, b));
  };
  for (const locus of table.tBodies) locus.append(...[...locus.rows].slice(1).sort(compare));
  table.append(...[...table.tBodies].sort((a, b) => compare(a.rows[0], b.rows[0])));
}

function search(table, query, status) {
  const plain = (text) => text.toLowerCase().replaceAll(",", "");
  const words = plain(query).split(/\s+/).filter(Boolean);
  const rows = [...table.querySelectorAll("tbody tr")];
  for (const row of rows) {
    const text = plain([...row.cells].map((cell) => cell.textContent).join(" "));
    row.hidden = !words.every((word) => text.includes(word));
  }
  table.classList.toggle("searched", words.length > 0);
  const found = rows.filter((row) => !row.hidden).length;
  status.value = words.length ? `${found} of the ${rows.length} listed` : "";
}

for (const hits of document.querySelectorAll(".hits")) {
  const table = hits.querySelector("table");
  const box = hits.querySelector("input");
  box.addEventListener("input", () => search(table, box.value, hits.querySelector("output")));
  table.addEventListener("click", ({ target }) => {
    if (target.closest("th")) sortBy(table, target.closest("th"));
    if (target.matches(".more")) {
      target.setAttribute("aria-expanded", target.closest("tbody").classList.toggle("open"));
    }
  });
}
