// One cause with its sites.

const SITES_AT_FIRST = 8;

function codeLine(row) {
  return html("span", "text hanging", ...data.code[row].map(([classes, text]) => (classes ? html("span", classes, text) : text)));
}

function codePane({ title, lines, isNewer }) {
  const rows = lines.flatMap(([lineNumber, row, ...marks], index) => {
    const role = marks[0]?.[0];
    const className = !role ? "line" : role === "cause" ? "line cause" : "line offending";
    const gap = index && lineNumber > lines[index - 1][0] + 1 ? [html("div", "line gap", html("span", "gutter", "⋮"))] : [];
    const labels = marks
      .filter(([, label]) => label)
      .map(([markRole, label, column]) => {
        const text = html("span", "text", html("span", `label by-${markRole}`, ...prose(label)));
        text.style.paddingLeft = `min(${column}ch, 35%)`;
        return html("div", className, html("span", "gutter"), text);
      });
    return [...gap, html("div", className, html("span", "gutter", lineNumber), codeLine(row)), ...labels];
  });
  const warning = isNewer ? [html("p", "newer", "This file is newer than its PTX, so the marked line may have moved.")] : [];
  return html("div", "pane", path("pane-title", title), ...warning, html("div", "code", ...rows));
}

function manualLink(rule) {
  return rule in data.manuals ? [["manual", button("link", () => showManual(rule), `About ${rule}`)]] : [];
}

/** `more` are further rows for the list of facts, each a heading and its nodes. */
function detail({ sources, ptx, pictures, facts }, more) {
  const columns = [];
  if (sources.length) columns.push(html("div", "source", ...sources.map(codePane)));
  if (ptx.length) columns.push(html("div", "ptx", codePane({ title: "PTX", lines: ptx })));
  const rows = [...facts.map(([kind, text]) => [kind, ...prose(text)]), ...more];
  const list = rows.flatMap(([kind, ...nodes]) => {
    const className = { help: "help", manual: "on-screen", link: "on-screen" }[kind];
    return [html("dt", className, kind), html("dd", className, ...nodes)];
  });
  return [html("div", "columns", ...columns), ...pictures.map(picture), html("dl", "", ...list)];
}

/** A <details> whose body is made when it is first opened. `view` says which are open. */
function foldable(className, key, view, isOpenAtFirst, summary, makeBody) {
  const element = html("details", className, html("summary", "", ...summary));
  const fill = () => element.open && element.childElementCount === 1 && element.append(html("div", "body", ...makeBody()));
  element.id = key;
  element.open = view.isOpen(key, isOpenAtFirst);
  element.addEventListener("toggle", () => {
    fill();
    if (element.isConnected && element.open !== view.isOpen(key, isOpenAtFirst)) view.setOpen(key, element.open);
  });
  fill();
  return element;
}

function permalink(noun, key, view, decision) {
  return Object.assign(html("a", "link", `Link to this ${noun}`), { href: linkTo(key, decision), onclick: view.follow });
}

function costMeter(cost) {
  if (!cost) return [];
  const level = html("span");
  level.style.width = `${100 * cost.share}%`;
  const meter = html("span", "cost", html("span", "meter", level), `costs ${cost.text}`);
  return [Object.assign(meter, { title: "The share of its kernel's estimated time" })];
}

function siteRow(cause, site, isFirst, view) {
  const key = `site-${site.id}`;
  const summary = [path("place", site.nearby), html("span", "site-code", site.code), html("span", "brief", ...prose(site.brief)), ...costMeter(site.cost)];
  const more = () => [
    [site.severity, html("span", "rule", site.rule), " ", ...prose(site.message)],
    ...(site.rule === cause.rule ? [] : manualLink(site.rule)),
    ["link", permalink("site", key, view)],
  ];
  return foldable(`site ${site.severity}`, key, view, isFirst, summary, () => detail(site.detail, more()));
}

function siteList(cause, view) {
  const row = (site, index) => siteRow(cause, site, index === 0, view);
  const lastOpen = cause.sites.findLastIndex((site) => view.isOpen(`site-${site.id}`, false));
  const count = lastOpen < SITES_AT_FIRST ? SITES_AT_FIRST : cause.sites.length;
  const list = html("div", "sites", html("h4", "", cause.sites.length > 1 ? "Sites, worst first" : "Site"), ...cause.sites.slice(0, count).map(row));
  if (count < cause.sites.length) {
    const showRest = () => {
      const rest = cause.sites.map(row).slice(count);
      more.replaceWith(...rest);
      rest[0].firstChild.focus();
    };
    const more = button("link", showRest, `Show ${number(cause.sites.length - count)} more`);
    list.append(more);
  }
  return list;
}

function card(cause, isOpenAtFirst, view) {
  const key = `cause-${cause.id}`;
  const names = [...new Set(cause.kernels.map((index) => data.kernels[index].name))];
  const kernels = names.length > 3 ? `${names.slice(0, 2).join(", ")} and ${names.length - 2} more` : names.join(", ");
  const where = html(
    "span",
    "where",
    Object.assign(html("span", "rank", `${number(cause.rank)}.`), { title: "Its rank in the whole report" }),
    html("span", "badge", cause.severity),
    html("span", "rule", cause.rule),
    path("place", cause.place),
    html("span", "kernel", kernels && `in ${kernels}`),
  );
  const size = html("span", "size", ...costMeter(cause.cost), html("span", "count", cause.sites.length > 1 ? counted(cause.sites.length, "site") : ""));
  const body = () => {
    const help = cause.help ? [["help", ...prose(cause.help)]] : [];
    const parts = detail(cause.detail, [...help, ...manualLink(cause.rule), ["link", permalink("cause", key, view, cause.decision)]]);
    return cause.sites.length ? [...parts, siteList(cause, view)] : parts;
  };
  return foldable(`card ${cause.severity}`, key, view, isOpenAtFirst, [where, html("h3", "", ...prose(cause.message)), size], body);
}
