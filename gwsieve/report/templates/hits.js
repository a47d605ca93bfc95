// The tables of hits: grouped by locus until a heading is clicked, and searchable.

const natural = new Intl.Collator("en", { numeric: true });
const thousands = (number) => number.toLocaleString("en");
const MOST_NAMED = 5;

// Empty cells go last in either direction.
function sorted(rows, heading, sign) {
  const numeric = heading.classList.contains("number");
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return cell.dataset.value ?? (numeric ? cell.textContent : cell.textContent.replaceAll(",", ""));
  };
  return [...rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === "" || b === "") return (a === "") - (b === "");
    return sign * (numeric ? a - b : natural.compare(a, b));
  });
}

// Every word must be in a hit's text, or be its place: chr4:1372 (the first digits) or 4:100-200.
function matcher(query) {
  const plain = (text) => text.toLowerCase().replaceAll(",", "");
  const parse = (place) => plain(place).match(/^(?:chr)?(.+):(\d+)(?:-(\d+))?$/)?.slice(1);
  const tests = plain(query).split(/\s+/).filter(Boolean).map((word) => {
    const [wanted, from, to] = parse(word) ?? [];
    if (!wanted) return ({ text }) => plain(text).includes(word);
    return ({ name, place }) => {
      const [chromosome, position] = parse(place) ?? [];
      const inside = to ? +from <= +position && +position <= +to : position?.startsWith(from);
      return (chromosome === wanted && inside) || plain(name).startsWith(word);
    };
  });
  return (hit) => tests.every((test) => test(hit));
}

// `unlisted` names the hits that have no row, as far as the page has room for them.
function describeSearch(matches, found, listed, unlisted, total) {
  const others = unlisted.filter(([name, place]) => matches({ name, place, text: name }));
  const named = others.slice(0, MOST_NAMED).map(([name, place, p]) => `${name} (${place}, p = ${p})`);
  if (others.length > MOST_NAMED) named.push(`and ${thousands(others.length - MOST_NAMED)} more`);
  const unsearched = total - listed - unlisted.length;
  return [
    `${thousands(found)} of the ${thousands(listed)} listed hits.`,
    others.length && `Left out of this table, but in top_hits.tsv: ${named.join(", ")}.`,
    unsearched && `The ${thousands(unsearched)} weakest hits are only in top_hits.tsv.`,
    !found && !others.length && "Variants that are not hits are in results.parquet.",
  ].filter(Boolean).join(" ");
}

for (const hits of document.querySelectorAll(".hits")) {
  const [table, box, status, regroup] = ["table", "input", "output", ".regroup"].map((part) => hits.querySelector(part));
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const unlisted = JSON.parse(hits.dataset.unlisted);

  function arrange(heading) {
    const sign = heading?.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const each of table.tHead.rows[0].cells) each.removeAttribute("aria-sort");
    heading?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...(heading ? sorted(rows, heading, sign) : rows));
    table.classList.toggle("sorted", Boolean(heading));
    regroup.hidden = !heading;
  }

  function search() {
    const matches = matcher(box.value);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ");
      const place = row.querySelector(".place").textContent;
      row.hidden = !matches({ name: row.cells[0].dataset.value, place, text });
    }
    const searched = table.classList.toggle("searched", box.value.trim() !== "");
    const found = rows.filter((row) => !row.hidden).length;
    status.value = searched ? describeSearch(matches, found, rows.length, unlisted, +hits.dataset.total) : "";
  }

  function unfold(button) {
    const open = button.getAttribute("aria-expanded") === "false";
    const { locus } = button.closest("tr").dataset;
    button.setAttribute("aria-expanded", open);
    for (const row of rows) if (row.dataset.locus === locus) row.classList.toggle("open", open);
  }

  box.addEventListener("input", search);
  regroup.addEventListener("click", () => arrange(null));
  table.addEventListener("click", ({ target }) => {
    if (target.closest("th")) arrange(target.closest("th"));
    if (target.matches(".more")) unfold(target);
  });
}
