// Files made from what the page shows.
function csvField(value = "") {
  // A spreadsheet would run such text as a formula. A number with its sign is none.
  const isFormula = /^\s*[=+\-@]|^[\t\r]/.test(value) && !/^(-|[+-]\d[\d.,%[\] -]*)$/.test(value);
  const safe = isFormula ? `'${value}` : `${value}`;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function saveCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(csvField).join(",")}\n`);
  element("a", [], { download: `${name}.csv`, href: URL.createObjectURL(new Blob(lines, { type: "text/csv" })) }).click();
}

function saveNumbers(chosen) {
  const header = "in_dist backbone negative method validation metric value ci_low ci_high seeds seed_sd published published_in published_validation verdict firm doubts preset note";
  const rows = chosen.map(({ cell, metric, value, low, high, spread, published }) => [
    ...[...cell.keys, metric, value, low, high, cell.trials.map(([seed]) => seed).join(" "), spread],
    ...[published?.value, text(published?.place), published?.validation, published?.verdict],
    ...[published && published.firmness === "firm", text(published?.doubts), cell.preset, cell.diagnostic ? DIAGNOSTIC : ""],
  ]);
  saveCsv("numbers", [header.split(" "), ...rows]);
}

document.getElementById("save-numbers").addEventListener("click", () => saveNumbers(matching));
for (const button of document.querySelectorAll("[data-save]")) {
  const { id, rows } = document.getElementById(button.dataset.save);
  const fields = (row) => [...row.cells].map((entry) => entry.textContent.trim());
  button.addEventListener("click", () => saveCsv(id, [...rows].map(fields)));
}
// The page holds each picture once.
for (const anchor of document.querySelectorAll("[data-of-figure]")) {
  anchor.href = anchor.closest("figure").querySelector("img").src;
}

