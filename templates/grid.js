// Sorting and searching the grid of students. Without this, the page shows every row.
// The grid stays hidden until most rows are removed, since laying out thousands takes long.
document.body.classList.add("loading");

addEventListener("DOMContentLoaded", () => {
  const grid = document.getElementById("grid"), tools = document.getElementById("tools");
  const [search, showMore] = tools.children, body = grid.tBodies[0];
  const rows = [...body.rows];
  let most = 100;

  function draw() {
    const words = search.value.toLowerCase();
    const found = rows.filter(row => row.cells[0].textContent.toLowerCase().includes(words));
    body.replaceChildren(...found.slice(0, most));
    showMore.hidden = found.length <= most;
  }

  function sortBy(heading) {
    const column = heading.cellIndex, sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of grid.tHead.rows[0].cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = row => row.cells[column]?.textContent ?? "";
    const key = row => column ? Number(text(row).match(/[\d.]+/)?.[0] ?? -1) : text(row);
    const keys = new Map(rows.map(row => [row, key(row)]));
    const order = column ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
    rows.sort((a, b) => sign * order(keys.get(a), keys.get(b)));
    draw();
  }

  for (const heading of grid.tHead.rows[0].cells) {
    heading.tabIndex = 0;
    heading.onclick = () => sortBy(heading);
    heading.onkeydown = event => event.key === "Enter" && sortBy(heading);
  }
  search.oninput = draw;
  showMore.onclick = () => { most *= 4; draw(); };
  onbeforeprint = () => { most = Infinity; draw(); };
  draw();
  tools.hidden = false;
  document.body.classList.remove("loading");
});
