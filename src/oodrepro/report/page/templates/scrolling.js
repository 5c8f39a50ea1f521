
// Whatever goes on beyond its right edge fades out there.
function markOverflow(box) {
  box.classList.toggle("goes-on", box.scrollLeft + box.clientWidth < box.scrollWidth - 2);
}

const sizes = new ResizeObserver((changes) => changes.forEach(({ target }) => markOverflow(target)));
for (const box of document.querySelectorAll(".scroll, nav div")) {
  sizes.observe(box);
  box.addEventListener("scroll", () => markOverflow(box));
}
document.addEventListener("change", () => document.querySelectorAll(".scroll").forEach(markOverflow));
