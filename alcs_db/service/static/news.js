// How work ended, for a reader who has gone on to another view meanwhile. It stays until it is dismissed.
import { h, patch } from "./dom.js";

let items = [];

function show(newItems) {
  items = newItems;
  const box = (item) =>
    h(
      "div",
      { class: `notice ${item.kind}` },
      h("span", {}, item.content),
      h("button", { type: "button", onclick: () => show(items.filter((other) => other !== item)) }, "Dismiss"),
    );
  patch(document.querySelector(".news"), items.map(box));
}

export const announce = (kind, ...content) => show([...items, { kind, content }]);
