// The list of causes. Only a batch is on the page at first; scrolling adds more, and printing adds all.
// The reader's place, which is what is unfolded and how far they have scrolled, lives in the history's entry.

const CAUSES_PER_BATCH = 25;
const MOST_CAUSES_UNFOLDED = 10;
const SAVE_DELAY_MS = 100;

let matching = [];
let place = {};
let isPrinting = false;
let saveTimer;

const view = {
  isOpen: (key, atFirst) => isPrinting || (place.open[key] ?? (key.startsWith("cause-") ? place.allOpen : null) ?? atFirst),
  setOpen(key, isOpen) {
    if (isPrinting) return;
    place.open[key] = isOpen;
    savePlace();
    showFoldButton();
  },
  linkTo(key) {
    const next = address();
    next.set("at", key);
    return `#${next}`;
  },
  follow: () => savePlace(),
};

function savePlace() {
  clearTimeout(saveTimer);
  if (isPrinting) return;
  const top = [...byId("findings").children].find((element) => element.getBoundingClientRect().bottom > 0);
  Object.assign(place, { top: scrollY ? top?.id : null, offset: top?.getBoundingClientRect().top, shown: byId("findings").childElementCount });
  history.replaceState(place, "");
}

function showCauses(count) {
  const list = byId("findings");
  const isShort = matching.length <= MOST_CAUSES_UNFOLDED;
  for (const cause of matching.slice(list.childElementCount, count)) list.append(card(cause, isShort || cause === matching[0], view));
  byId("more").hidden = list.childElementCount >= matching.length;
}

const showMoreCauses = () => showCauses(byId("findings").childElementCount + CAUSES_PER_BATCH);
const isAnyFolded = () => [...byId("findings").children].some((element) => !element.open);

function showFoldButton() {
  byId("fold").textContent = isAnyFolded() ? "Expand all" : "Collapse all";
}

function showList() {
  byId("findings").replaceChildren();
  showCauses(isPrinting ? matching.length : Math.max(place.shown ?? 0, CAUSES_PER_BATCH));
  showFoldButton();
}

function returnToPlace() {
  const top = place.top && byId(place.top);
  if (top) scrollBy(0, top.getBoundingClientRect().top - place.offset);
  else if (place.top === null) scrollTo(0, 0);
}

/** Builds the page from the address and the history's entry. */
function show() {
  clearTimeout(saveTimer);
  matching = select();
  place = history.state ?? { open: {} };
  const linked = address().get("at");
  const rank = matching.findIndex((cause) => linked === `cause-${cause.id}` || cause.sites.some((site) => linked === `site-${site.id}`));
  const isArriving = !history.state && rank >= 0;
  if (isArriving) place = { open: { [`cause-${matching[rank].id}`]: true, [linked]: true }, shown: rank + CAUSES_PER_BATCH };
  const total = counted(data.causes.length, "cause");
  byId("status").textContent = isFiltered() ? `${number(matching.length)} of ${total}` : total;
  byId("clear").hidden = !isFiltered();
  byId("search").value = address().get("search") ?? "";
  showFilters(go);
  showList();
  if (rank >= 0) byId(linked)?.classList.add("linked");
  if (isArriving) {
    byId(linked).scrollIntoView();
    byId(linked).firstChild.focus({ preventScroll: true });
  } else returnToPlace();
}

/** Shows other filters. Each is a step for Back, but for the further letters of one search. */
function go(next, isSameStep) {
  savePlace();
  next.delete("at");
  history[isSameStep ? "replaceState" : "pushState"]({ open: place.open, allOpen: place.allOpen }, "", `#${next}`);
  show();
  if (byId("toolbar").getBoundingClientRect().top < 0) byId("toolbar").scrollIntoView();
}

let panelsOpenedForPrint = [];
function setPrinting(isOn) {
  if (isOn === isPrinting) return;
  isPrinting = isOn;
  if (isOn) panelsOpenedForPrint = [...document.querySelectorAll(".panel:not([open])")];
  for (const panel of panelsOpenedForPrint) panel.open = isOn;
  if (!data.causes.length) return;
  showList();
  if (!isOn) returnToPlace();
}

// Chromium says that the medium is not print after `beforeprint`, and counts the pages just then.
let isInPrintJob = false;
addEventListener("beforeprint", () => setPrinting((isInPrintJob = true)));
addEventListener("afterprint", () => setPrinting((isInPrintJob = false)));
matchMedia("print").onchange = ({ matches }) => setPrinting(matches || isInPrintJob);

byId("search").oninput = ({ target }) => {
  const next = address();
  const isSameStep = next.has("search") && target.value !== "";
  if (target.value) next.set("search", target.value);
  else next.delete("search");
  go(next, isSameStep);
};
byId("clear").onclick = () => {
  go(new URLSearchParams());
  byId("search").focus();
};
byId("to-filters").onclick = () => {
  byId("facets").open = true;
  byId("severities").firstChild.focus();
};
byId("fold").onclick = () => {
  Object.assign(place, { open: {}, allOpen: isAnyFolded() });
  showList();
  savePlace();
};
byId("more").onclick = showMoreCauses;

if (data.causes.length) {
  history.scrollRestoration = "manual";
  byId("filters").hidden = byId("toolbar").hidden = false;
  byId("facets").open = !phone.matches;
  show();
  addEventListener("popstate", show);
  addEventListener("beforeunload", savePlace);
  addEventListener("scroll", () => {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(savePlace, SAVE_DELAY_MS);
  });
  phone.onchange = () => {
    byId("facets").open = !phone.matches;
    showList();
  };
  const nearTheEnd = (entries) => entries.at(-1).isIntersecting && showMoreCauses();
  new IntersectionObserver(nearTheEnd, { rootMargin: "600px" }).observe(byId("more"));
}
