for (const slider of document.querySelectorAll(".slider input")) {
  const frames = slider.closest("figure").querySelectorAll(".frame");
  slider.addEventListener("input", () => {
    frames.forEach((frame, k) => (frame.hidden = k !== slider.valueAsNumber));
    slider.nextElementSibling.textContent = frames[slider.valueAsNumber].getAttribute("aria-label");
  });
}
