// Shows the markup that the console sends. The frame's policy runs none of it and loads nothing.

addEventListener("message", (event: MessageEvent<unknown>) => {
  if (event.source !== parent || typeof event.data !== "string") return;
  // Named elements can take the place of a document's properties, but not of a fragment's.
  const { content } = Object.assign(document.createElement("template"), { innerHTML: event.data });
  const { body, documentElement: root } = document;
  // A policy stops neither a refresh, nor what has a browser look up or dial a host in advance.
  for (const element of content.querySelectorAll("meta, link, iframe, object, embed")) {
    element.remove();
  }
  for (const link of content.querySelectorAll("a, area")) link.setAttribute("href", "#");
  body.replaceChildren(content);
  new ResizeObserver(() => parent.postMessage(root.offsetHeight, "*")).observe(root);
});

const LINKS = [HTMLAnchorElement, HTMLAreaElement, SVGAElement];
const isLink = (target: EventTarget) => LINKS.some((kind) => target instanceof kind);

addEventListener("click", (event) => event.composedPath().some(isLink) && event.preventDefault());
