// Shows the markup that the console sends. The frame's policy runs none of it and loads nothing.

addEventListener("message", (event: MessageEvent<unknown>) => {
  if (event.source !== parent || typeof event.data !== "string") return;
  const { head, body } = new DOMParser().parseFromString(event.data, "text/html");
  // A policy stops neither a refresh nor the hints that look up or dial a host.
  for (const part of [head, body]) {
    for (const element of part.querySelectorAll("meta, link, iframe")) element.remove();
  }
  document.body.replaceChildren(...head.querySelectorAll("style"), ...body.childNodes);
  const root = document.documentElement;
  new ResizeObserver(() => parent.postMessage(root.offsetHeight, "*")).observe(root);
});

addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.closest("a, area")) event.preventDefault();
});
