// Says where something scrolls sideways, and lets the keyboard do it.
const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const scrolls = target.scrollWidth > target.clientWidth + 1;
    target.parentElement.classList.toggle("scrolls", scrolls);
    target.tabIndex = scrolls ? 0 : -1;
  }
});
for (const box of document.querySelectorAll(".scroller")) overflows.observe(box);

// For browsers whose style sheets cannot open a section on paper.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
