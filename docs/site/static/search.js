// Ranks SECTIONS, which search.py writes. A word matches anywhere in a name, and in other text at
// the start of a word. Stemmer is Sphinx's.
"use strict";

const AREAS = { reference: ["Reference"], guides: ["Guides", "Tutorials"] };
const form = document.getElementById("finder");

// Otherwise "grad" would be part of every name.
const bare = (name) => name.toLowerCase().replace(/^(pg|plaingrad)[._](?=.)/, "");

// A dotted name that is not ours, such as np.linalg.norm, is looked for by its parts.
function partsOf(word) {
  const isOurs = SECTIONS.some((section) => section.isEntry && fit(section.title, word));
  return isOurs ? [word] : word.replace(/^np\./, "").split(".");
}

function termOf(word) {
  const stem = new Stemmer().stemWord(word);
  let root = word;
  while (!stem.startsWith(root)) root = root.slice(0, -1);
  const start = (root.length > 3 ? root : word).replace(/[^\w]/g, "\\$&");
  return { word, pattern: `(?<![a-z0-9])${start}[a-z]*` };
}

// From 0 to 1. The whole name is best, and then the fragment that is most of it.
function fit(name, word) {
  const whole = bare(name), last = whole.split(".").pop();
  if (word === whole || word === last) return 1;
  if (last.includes(word)) return 0.3 + (0.3 * word.length) / last.length;
  return whole.includes(word) && (word.includes(".") || whole.startsWith(`${word}.`)) ? 0.2 : 0;
}

function score(section, { word, pattern }) {
  const count = (text) => text.match(new RegExp(pattern, "gi"))?.length ?? 0;
  const name = section.isEntry ? 1000 * fit(section.title, word) : 0;
  const member = 100 * Math.max(0, ...section.members.map((x) => fit(x, word)));
  const title = count(section.title) && 60 + (60 * word.length) / section.title.length;
  return name || member + title + 5 * Math.log2(1 + count(section.text));
}

// Of several words, each must match, and a name counts for less than the whole phrase.
function ranked(terms, areas) {
  const phrase = terms.map((term) => term.pattern).join("\\W+");
  const rate = (section) => {
    const scores = terms.map((term) => score(section, term));
    if (terms.length === 1 || scores.includes(0)) return Math.min(...scores);
    const together = score(section, { word: terms.map((x) => x.word).join("_"), pattern: phrase });
    return 20 * together + scores.reduce((sum, x) => sum + Math.min(x, 60), 0);
  };
  return SECTIONS.filter((section) => !areas || areas.includes(section.area))
    .map((section) => [rate(section), section])
    .filter(([points]) => points > 0)
    .sort((a, b) => b[0] - a[0])
    .map(([, section]) => section);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function excerpt({ text, isEntry, title }, terms) {
  const pattern = new RegExp(`(${terms.map((term) => term.pattern).join("|")})`, "i");
  const isNamed = isEntry && terms.some((term) => fit(title, term.word));
  const start = isNamed ? 0 : text.lastIndexOf(" ", text.search(pattern) - 60) + 1;
  const end = text.indexOf(" ", start + 160);
  const shown = (start ? "… " : "") + (end < 0 ? text.slice(start) : `${text.slice(start, end)} …`);
  return shown.split(pattern).map((part, k) => (k % 2 ? element("mark", {}, part) : part));
}

function item(section, terms) {
  const title = section.isEntry ? element("code", {}, section.title) : section.title;
  const place = [section.area, section.page].filter((x) => x && x !== section.title).join(" › ");
  const link = element("a", { href: section.url }, title);
  const words = element("p", {}, ...excerpt(section, terms));
  return element("li", {}, link, " ", element("small", {}, place), words);
}

function search() {
  const words = form.q.value.match(/[\p{L}\p{N}_]+(\.[\p{L}\p{N}_]+)*/gu) ?? [];
  const terms = words.map(bare).flatMap(partsOf).map(termOf);
  const found = terms.length ? ranked(terms, AREAS[form.in.value]) : [];
  document.getElementById("found").replaceChildren(...found.map((x) => item(x, terms)));
  const count = `${found.length || "No"} result${found.length === 1 ? "" : "s"}`;
  document.getElementById("count").textContent = terms.length ? count : "";
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
}

const asked = new URLSearchParams(location.search);
form.q.value = asked.get("q") ?? "";
form.in.value = asked.get("in") ?? "all";
form.addEventListener("input", search);
form.addEventListener("submit", (event) => event.preventDefault());
search();
