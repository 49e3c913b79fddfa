// Every string becomes a text node, so no name or utterance is ever read as markup.

export const $ = (id) => document.getElementById(id);

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element from "tag.class", its properties if it has any, and its children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...shown(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...shown(children));

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export const name = (text) => h("bdi.name", text);

export const intentName = (skill, intent) => h("span", h("bdi.muted", skill), " ", name(intent));

export const removeButton = (label, onclick) => h("button.remove", { type: "button", ariaLabel: label, onclick }, "×");

export const table = (columns, rows) =>
  h("div.scrolls", { tabIndex: 0 },
    h("table",
      h("thead", h("tr", columns.map((column) => h("th", { scope: "col" }, column)))),
      h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));

export function showError(error) {
  $("error-text").textContent = error?.message ?? "";
  $("error").hidden = !error;
}

/** A handler whose failure is shown to the user. */
export const action = (work) => async (event) => {
  event?.preventDefault();
  if (event) showError(null);
  try {
    await work(event);
  } catch (error) {
    showError(error);
  }
};

/** Hand over each file that is chosen in an input, or dropped on the page while the input shows. */
export function onFile(input, use) {
  input.onchange = action(() => {
    const [file] = input.files;
    input.value = "";
    return file && use(file);
  });
  const takes = (event) => input.offsetParent && event.dataTransfer.types.includes("Files");
  const highlight = (on) => input.parentElement.classList.toggle("over", on);
  addEventListener("dragover", (event) => {
    if (!takes(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", (event) => {
    highlight(false);
    if (takes(event)) action(() => use(event.dataTransfer.files[0]))(event);
  });
}
