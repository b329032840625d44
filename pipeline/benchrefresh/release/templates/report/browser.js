"use strict";
// Every text goes into the page as a text node, never as markup.
const [data, typeset] = ["item-data", "typeset"].map((id) => JSON.parse(document.getElementById(id).textContent));
const { items, members, noAnswer, exclusions, news, pictures } = data;
const [findings, errata, marked, formulas] = [data.findings, data.errata, typeset.marked, typeset.formulas].map((pairs) => new Map(pairs));
const PAGE_SIZE = 20;
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const ITEM_LINK = "#item=";
const FATES = {
  held: "Awaiting a decision",
  dropped: "Dropped in review",
  duplicate: "A duplicate",
  refused: "Could not be read",
  other_split: "In another split",
};
const SUBSETS = {
  core: (record) => record.core,
  hard: (record) => record.hard,
  excluded: (record) => record.core_exclusion,
  easy: (record) => record.hard === false,
  undecided: (record) => record.hard === null,
  new: (record) => news?.items[record.question_id],
  aside: (record) => record.fate !== "released",
};
const MARK = /(<image \d{1,3}>)/;
const form = document.getElementById("filters");
const controls = [...form.querySelectorAll("[name]")];
const released = items.source_id.map((source_id, row) => ({
  row,
  source_id,
  fate: "released",
  ...Object.fromEntries(
    ["question_id", "question", "options", "answer_index", "category", "hard", "core", "core_exclusion", "review_status", "right", "suspicion"].map((name) => [name, items[name][row]]),
  ),
}));
const records = released.concat(data.aside);
let matches = released;
let page = 0;
let linked = null; // the id in an item link

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

const tag = (text, tone = "") => element("span", `tag ${tone}`, text);
const note = (label, ...rest) => element("p", "text", element("b", "", `${label}: `), ...rest);
const link = (id) => Object.assign(element("a", "", id), { href: ITEM_LINK + encodeURIComponent(id) });

function mathNode(node) {
  if (typeof node === "string") return node;
  const [name, attributes, ...children] = node;
  const made = document.createElementNS("http://www.w3.org/1998/Math/MathML", name);
  for (const key of data.attributes) if (key in attributes) made.setAttribute(key, attributes[key]);
  made.append(...children.map(mathNode));
  return made;
}

function piece(part) {
  if (typeof part === "string") return part;
  const [kind, text, source] = part;
  if (kind === "code" || kind === "block") return element("code", kind, source);
  if (!formulas.get(text)) return source;
  const math = mathNode(formulas.get(text));
  if (kind === "display") math.setAttribute("display", "block");
  return Object.assign(element("span", kind, math), { title: source });
}

const pieces = (text) => (!form.elements.raw.checked && marked.get(text)?.map(piece)) || [text];

const addresses = [...pictures.first];
const packs = new Map();
// The scripts in the folder report/ call this.
window.addPictures = (start, pack) => pack.forEach((address, place) => (addresses[start + place] = address));

function picture([number, width, height], place) {
  const made = Object.assign(element("img"), { width, height, alt: `Picture ${place + 1}` });
  if (addresses[number]) return Object.assign(made, { src: addresses[number] });
  const [, src] = pictures.packs.findLast(([start]) => start <= number);
  if (!packs.has(src)) {
    packs.set(src, new Promise((onload, onerror) => document.head.append(Object.assign(element("script"), { src, onload, onerror }))));
  }
  packs.get(src).then(
    () => (made.src = addresses[number]),
    () => made.replaceWith(element("p", "warning", `This picture is in ${src}, which has to lie beside this page.`)),
  );
  return made;
}

// Each picture stands at its first mark, and is then taken out of `unplaced`.
function withPictures(text, unplaced) {
  return pieces(text).flatMap((part) => {
    if (typeof part !== "string" || !unplaced.size) return part;
    return part.split(MARK).map((each) => {
      const found = unplaced.get(each);
      return unplaced.delete(each) ? element("figure", "", found, element("figcaption", "", each)) : each;
    });
  });
}

function optionRow(record, text, place, unplaced) {
  const { row } = record;
  const isKey = place === record.answer_index;
  const wasKey = !isKey && errata.get(record.source_id)?.some(({ change, before }) => change === "change_key" && before === text);
  const cell = element("td", "", element("span", "text", ...withPictures(text, unplaced)), isKey ? tag("key", "good") : null, wasKey ? tag("old key", "warn") : null);
  const line = element("tr", isKey ? "key" : "", element("td", "", LETTERS[place] ?? ""), cell);
  if (row === undefined) return line;

  const { origin, writer, verdict } = items.option_kinds[items.option_kind[row][place]];
  if (origin !== "source") cell.append(Object.assign(tag(origin, "full"), writer ? { title: `Written by ${writer}` } : {}));
  if (verdict === "doubted") cell.append(tag("doubted by the judge", "warn"));
  if (verdict === "unverified" && ["generated", "harvested"].includes(origin)) cell.append(tag("unverified", "warn"));
  const [mistake, replaces] = [items.mistakes[row]?.[place], items.replaces[row]?.[place]];
  if (mistake && !isKey) cell.append(element("small", "", `Mistake: ${mistake}`));
  if (replaces) cell.append(element("small", "", "Replaces ", ...pieces(replaces)));
  const pull = items.option_pull[row][place];
  const bar = element("i", isKey ? "good" : "faint");
  bar.style.width = `${(100 * pull) / members.length}%`;
  line.append(element("td", "plot", element("div", "", pull ? bar : null)), element("td", "n", String(pull ?? "–")));
  return line;
}

function standing({ row, hard, right }) {
  if (!items.filtered[row]) return note("Hard", "its source joins the hard subset with no vote.");
  const absent = items.absent[row];
  const votes = `${right} of ${members.length} members right${absent ? `, and ${absent} with no vote` : ""}`;
  const open = hard === null ? ` The missing ${absent > 1 ? "votes decide" : "vote decides"}.` : "";
  return note(hard ? "Hard" : hard === null ? "Undecided" : "Easy", `${votes}; ${items.limits[items.limit[row]]}.${open}`);
}

function ballots(row) {
  const votes = items.votes[row];
  const name = (code, place) => (code === "a" ? (items.open_answers[row]?.[place] ?? "an option since replaced") : (noAnswer[code] ?? code));
  const given = [...votes].map(name);
  const lines = [...new Set(given)].sort().map((answer) => note(answer, members.filter((_, place) => given[place] === answer).join(", ")));
  return element("details", "", element("summary", "", "Who chose what"), ...lines);
}

function erratum({ name, change, before, after, reviewer, date, fault, notes }) {
  const texts = change === "drop_item" ? [] : ["it was “", ...pieces(before ?? ""), "”", ...(after ? [", and is now “", ...pieces(after), "”"] : []), ". "];
  return note(name, ...texts, fault ? `Fault: ${fault.toLowerCase()}. ` : "", reviewer ? `Decided by ${reviewer} on ${date}.` : "", ...notes.map((each) => ` “${each}”`));
}

function card(record) {
  const { row, source_id, question_id, category, hard, review_status: status, fate } = record;
  const isReleased = fate === "released";
  const tags = !isReleased
    ? [tag("not released", "warn")]
    : [
        record.core ? tag("core", "core") : null,
        hard ? tag("hard", "hard") : tag(hard === null ? "undecided" : "easy"),
        status === "unreviewed" ? null : status === "pending" ? tag("flagged", "warn") : tag(status, "good"),
      ];
  const about = [
    element("span", "", link(source_id), [null, source_id].includes(question_id) ? null : ` (question_id ${question_id})`),
    category ? element("span", "", category) : null,
  ];
  const changes = news?.items[question_id]?.map((kind) => tag(`${kind.toLowerCase()} since ${news.since}`, "full")) ?? [];
  const unplaced = new Map((pictures.rows[row] ?? []).map((each, place) => [`<image ${place + 1}>`, picture(each, place)]));
  const question = record.question === null ? null : element("div", "question text", ...withPictures(record.question, unplaced));
  const options = record.options?.length ? element("table", "", ...record.options.map((text, place) => optionRow(record, text, place, unplaced))) : null;
  return element(
    "article",
    "",
    element("div", "about", ...about, ...tags, ...changes),
    ...[...unplaced.values()].map((each) => element("figure", "", each)),
    question,
    options,
    isReleased ? standing(record) : note(FATES[fate] ?? fate, ...(record.twin ? ["it repeats ", link(record.twin), "."] : [record.reason])),
    record.core_exclusion ? note("Not in core", `${exclusions[record.core_exclusion].toLowerCase()}.`) : null,
    ...(errata.get(source_id) ?? []).map(erratum),
    isReleased && items.doubt[row] ? note("Flagged for review", ...pieces(items.doubt[row])) : null,
    ...(findings.get(source_id) ?? []).filter(([, , detail]) => !record.reason?.includes(detail)).map(([, name, detail]) => note(name, detail)),
    isReleased && items.filtered[row] ? ballots(row) : null,
  );
}

// As people type: with no accents, and with plain quotes, dashes and spaces.
function folded(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "");
  return plain.replace(/[‘’ʼ′]/g, "'").replace(/[“”„]/g, '"').replace(/[‐-―−]/g, "-").replace(/[ßøłæœ]/g, (letter) => ({ ß: "ss", ø: "o", ł: "l", æ: "ae", œ: "oe" })[letter]);
}

function searchText(record) {
  const kinds = (findings.get(record.source_id) ?? []).flatMap(([kind, name]) => [kind, name]);
  const { source_id, question, options, fate, core_exclusion } = record;
  return folded([source_id, question, ...(options ?? []), ...kinds, FATES[fate], core_exclusion].join("\n"));
}

function filter() {
  if (linked !== null) {
    matches = records.filter((record) => record.source_id === linked);
    if (!matches.length) matches = records.filter((record) => record.question_id === linked);
    return;
  }
  const { query, subset, category, review, order } = form.elements;
  const typed = query.value.trim().toLowerCase();
  const words = [...folded(typed).matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
  const isNamed = (record) => record.question_id === typed || record.source_id.toLowerCase() === typed;
  const hasWords = (record) => words.every((word) => (record.searchText ??= searchText(record)).includes(word));
  const passing = (typed || subset.value ? records : released).filter(
    (record) =>
      (!subset.value || SUBSETS[subset.value](record)) &&
      (!category.value || (record.category || "(none)") === category.value) &&
      (!review.value || record.review_status === review.value),
  );
  matches = passing.filter((record) => !isNamed(record) && hasWords(record));
  if (order.value === "suspect") matches.sort((one, other) => (other.suspicion ?? -1) - (one.suspicion ?? -1));
  if (order.value === "right") matches.sort((one, other) => (one.right ?? members.length + 1) - (other.right ?? members.length + 1));
  matches = passing.filter(isNamed).concat(matches);
}

function show() {
  const first = page * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  const [from, to, total] = [first + 1, first + shown.length, matches.length].map((each) => each.toLocaleString("en"));
  document.getElementById("found").replaceChildren(...shown.map(card));
  for (const pager of document.querySelectorAll(".pager")) {
    const [count, previous, next] = pager.children;
    if (linked === null) count.textContent = shown.length ? `${from} to ${to} of ${total}` : "No item matches.";
    else count.replaceChildren(shown.length ? "One item. " : `No item has the id “${linked}”. `, Object.assign(element("a", "", "Show all"), { href: "#items" }));
    previous.disabled = page === 0;
    next.disabled = first + PAGE_SIZE >= matches.length;
  }
}

// The address holds all that the list shows, and its entry in the history holds the place on the page.
function address() {
  const values = controls.map((each) => [each.name, each.type === "checkbox" ? each.checked && "1" : each.value]);
  const stated = [["item", linked], ...values, ["page", page && page + 1]].filter(([, value]) => value);
  return `#${new URLSearchParams(stated).toString() || "items"}`;
}

const keepPlace = () => history.replaceState({ scrollY }, "");

function arrive() {
  const stated = new URLSearchParams(location.hash.slice(1));
  for (const each of controls) {
    if (each.type === "checkbox") each.checked = stated.has(each.name);
    else each.value = stated.get(each.name) ?? "";
    if (each.selectedIndex < 0) each.value = "";
  }
  linked = stated.get("item");
  filter();
  page = Math.max(Math.min(parseInt(stated.get("page")) || 1, Math.ceil(matches.length / PAGE_SIZE)) - 1, 0);
  show();
  if (history.state) scrollTo(0, history.state.scrollY);
  else document.getElementById(location.hash.includes("=") ? "items" : location.hash.slice(1))?.scrollIntoView();
}

for (const name of [...new Set(items.category)].sort()) form.elements.category.append(new Option(name || "(none)", name || "(none)"));
for (const text of document.querySelectorAll("#errata .text")) text.replaceChildren(...pieces(text.textContent));
for (const button of document.querySelectorAll(".pager button")) {
  button.addEventListener("click", () => {
    page += Number(button.value);
    keepPlace();
    history.pushState(null, "", address());
    arrive();
  });
}
addEventListener("click", (event) => {
  const target = event.target.closest("a")?.getAttribute("href");
  if (!target?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  keepPlace();
  // A link to a section leaves the list's filters in the address.
  if (!target.includes("=") && linked === null && location.hash.includes("=")) return document.getElementById(target.slice(1)).scrollIntoView();
  history.pushState(null, "", target);
  arrive();
});
form.addEventListener("input", ({ target }) => {
  const leavesItem = linked !== null && target.name !== "raw";
  if (target.name !== "raw") [page, linked] = [0, null];
  history[leavesItem ? "pushState" : "replaceState"]({ scrollY }, "", address());
  filter();
  show();
});
form.addEventListener("submit", (event) => event.preventDefault());
let scrolling;
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(keepPlace, 200);
});
history.scrollRestoration = "manual";
addEventListener("popstate", arrive);
addEventListener("pageshow", arrive);
