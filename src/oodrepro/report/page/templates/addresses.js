// All state is in the address, as #place?filter&cell=name. So a reload, Back and a link all agree.
function current() {
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { place, choices: new URLSearchParams(query) };
}

function showRow(table, name) {
  const isIt = (anchor) => new URLSearchParams(anchor.hash.split("?")[1]).get("cell") === name;
  const number = [...table.querySelectorAll("a.number")].find(isIt);
  if (number?.closest(".absent")) table.querySelector("input").checked = true;
  number?.scrollIntoView({ block: "center", inline: "center" });
  number?.focus({ preventScroll: true });
}

// The list is built anew for each filter, so its place is kept with the entry that is left.
function rememberPlace() {
  const place = { rows: list.tBodies[0].rows.length, top: list.parentElement.scrollTop };
  history.replaceState({ ...history.state, list: place }, "");
}

function returnTo({ rows, top }) {
  while (list.tBodies[0].rows.length < Math.min(rows, matching.length)) showMore();
  list.parentElement.scrollTop = top;
}

function follow({ arriving }) {
  const { place, choices } = current();
  const target = document.getElementById(place);
  showFiltered(choices);
  if (!choices.has("cell")) dialog.close();
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (arriving && target) {
    const focus = target.querySelector(":scope > summary") ?? Object.assign(target, { tabIndex: -1 });
    target.scrollIntoView();
    focus.focus({ preventScroll: true });
  }
  if (arriving && target && choices.has("row")) showRow(target, choices.get("row"));
  if (!arriving && history.state?.list) returnTo(history.state.list);
  if (choices.has("cell")) showAccount(choices.get("cell"));
}

// An entry of the history without a state is new: typed in, or linked to from elsewhere.
function followHistory() {
  const arriving = !history.state;
  if (arriving) history.replaceState({}, "");
  follow({ arriving });
}

// Going back moves the focus to the earlier place. It belongs on the link that opened the cell.
let cellLink = null;
addEventListener("hashchange", () => {
  if (!dialog.open) cellLink?.focus({ preventScroll: true });
  cellLink = null;
});

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const opensCell = new URLSearchParams(anchor.hash.split("?")[1]).has("cell");
  cellLink = opensCell ? anchor : null;
  rememberPlace();
  if (anchor.hash !== location.hash) history.pushState({ opensCell }, "", anchor.hash);
  follow({ arriving: !opensCell });
});

dialog.addEventListener("close", () => {
  const { place, choices } = current();
  if (dialog.open || !choices.has("cell")) return;
  choices.delete("cell");
  if (history.state?.opensCell) history.back();
  else history.replaceState({}, "", addressOf(place, choices));
});

filter.addEventListener("input", ({ target }) => {
  // A word that is typed takes one step of the history, and not one for each letter.
  const typing = target.name === "search";
  rememberPlace();
  history[typing && history.state?.typing ? "replaceState" : "pushState"]({ typing }, "", addressOf("cells", chosenFilter()));
  follow({ arriving: false });
});
filter.addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", followHistory);
// Once the figures have their sizes, the place stays where it is scrolled to.
addEventListener("load", () => {
  if (!history.state) history.replaceState({}, "");
  follow({ arriving: true });
});
