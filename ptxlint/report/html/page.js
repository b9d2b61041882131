// The filters and the list. Only a batch of findings is on the page at first; scrolling adds more.

const SEVERITIES = ["error", "warning", "note"];
const FINDINGS_PER_BATCH = 25;
const KERNELS_PER_BATCH = 30;

const byId = (id) => document.getElementById(id);
const chosen = { severity: new Set(), rule: new Set(), kernel: new Set() };
const valuesOf = {
  severity: (finding) => [finding.severity],
  rule: (finding) => [finding.rule],
  kernel: (finding) => finding.kernels,
};
let words = [];
let matching = [];
let expanded = true;
let kernelLimit = KERNELS_PER_BATCH;

/** `except` names a filter to leave out, so that its own choices show what each of them would add. */
function select(except) {
  const facets = Object.keys(chosen).filter((facet) => facet !== except && chosen[facet].size);
  return data.findings.filter(
    (finding) =>
      facets.every((facet) => valuesOf[facet](finding).some((value) => chosen[facet].has(value))) &&
      words.every((word) => finding.searchText.includes(word)),
  );
}

/** For each value of a facet, its findings counted by severity. */
function tally(facet, findings) {
  const counts = new Map([...chosen[facet]].map((value) => [value, [0, 0, 0]]));
  for (const finding of findings) {
    for (const value of valuesOf[facet](finding)) {
      if (!counts.has(value)) counts.set(value, [0, 0, 0]);
      counts.get(value)[SEVERITIES.indexOf(finding.severity)]++;
    }
  }
  return counts;
}

const sum = (counts) => counts[0] + counts[1] + counts[2];
const worstFirst = (counts) => [...counts].sort(([, a], [, b]) => b[0] - a[0] || b[1] - a[1] || b[2] - a[2]);

function choice(facet, value, counts, ...children) {
  const toggle = () => {
    if (!chosen[facet].delete(value)) chosen[facet].add(value);
    update();
    byId(element.id)?.focus({ preventScroll: true });
  };
  const element = button(sum(counts) ? "choice" : "choice none", toggle, ...children, html("span", "count", number(sum(counts))));
  element.id = `${facet}-${value}`;
  element.setAttribute("aria-pressed", chosen[facet].has(value));
  return element;
}

/** Severities and rules keep their places while their counts change. */
function showFixedFacet(facet, container, values, label) {
  const counts = tally(facet, select(facet));
  byId(container).replaceChildren(...values.map((value) => choice(facet, value, counts.get(value) ?? [0, 0, 0], ...label(value))));
}

function bar(counts, most) {
  const segments = SEVERITIES.flatMap((severity, index) => {
    const segment = html("span", severity);
    segment.style.width = `${(100 * counts[index]) / most}%`;
    return counts[index] ? [segment] : [];
  });
  return html("span", "bar", ...segments);
}

function showKernels() {
  const ranked = worstFirst(tally("kernel", select("kernel")));
  const shown = ranked.filter(([index], rank) => rank < kernelLimit || chosen.kernel.has(index));
  const most = Math.max(1, ...shown.map(([, counts]) => sum(counts)));
  const rows = shown.map(([index, counts]) => {
    const { name, fullName, input } = data.kernels[index];
    const row = choice("kernel", index, counts, html("span", "name", name), html("span", "input", input), bar(counts, most));
    row.title = `${fullName}\n${input}`;
    return row;
  });
  if (shown.length < ranked.length) {
    const showMore = () => {
      kernelLimit *= 3;
      showKernels();
    };
    rows.push(button("link", showMore, `${number(ranked.length - shown.length)} more`));
  }
  byId("kernels").replaceChildren(...rows);
}

function showMoreFindings() {
  const list = byId("findings");
  const batch = matching.slice(list.childElementCount, list.childElementCount + FINDINGS_PER_BATCH);
  list.append(...batch.map((finding) => card(finding, expanded)));
  byId("more").hidden = list.childElementCount >= matching.length;
}

function update() {
  matching = select();
  const isFiltered = words.length || Object.values(chosen).some((values) => values.size);
  const total = counted(data.findings.length, "finding");
  byId("status").textContent = isFiltered ? `${number(matching.length)} of ${total}` : total;
  byId("clear").hidden = !isFiltered;
  byId("fold").textContent = expanded ? "Collapse all" : "Expand all";
  showFixedFacet("severity", "severities", severities, (severity) => [html("span", `name dot ${severity}`, severity)]);
  showFixedFacet("rule", "rules", rules, (rule) => [html("span", "name", rule)]);
  showKernels();
  byId("findings").replaceChildren();
  showMoreFindings();
  if (byId("toolbar").getBoundingClientRect().top < 0) byId("toolbar").scrollIntoView();
}

for (const finding of data.findings) {
  const kernels = finding.kernels.map((index) => `${data.kernels[index].fullName} ${data.kernels[index].input}`);
  finding.searchText = [finding.rule, finding.place, finding.message, ...kernels].join(" ").toLowerCase();
}
const severities = [...tally("severity", data.findings).keys()];
const rules = worstFirst(tally("rule", data.findings)).map(([rule]) => rule);

byId("search").oninput = ({ target }) => {
  words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
  update();
};
byId("clear").onclick = () => {
  Object.values(chosen).forEach((values) => values.clear());
  byId("search").value = "";
  words = [];
  update();
};
byId("fold").onclick = () => {
  expanded = !expanded;
  update();
};
byId("more").onclick = showMoreFindings;

if (data.findings.length) {
  byId("filters").hidden = byId("toolbar").hidden = false;
  update();
  const nearTheEnd = (entries) => entries.at(-1).isIntersecting && showMoreFindings();
  new IntersectionObserver(nearTheEnd, { rootMargin: "600px" }).observe(byId("more"));
}
