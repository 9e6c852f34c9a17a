"use strict";
// Moves the threshold of the 2×2 table. slider.py says what the data holds.
const section = document.getElementById("threshold");
const diseases = JSON.parse(section.dataset.diseases);
const slider = section.querySelector("input");
const chooser = section.querySelector("select");
const reset = section.querySelector("button");

const chosen = () => diseases[chooser ? chooser.selectedIndex : 0];
const total = (counts) => counts.reduce((sum, count) => sum + count, 0);
const number = (count) => count.toLocaleString("en");

function share(part, rest) {
  if (part + rest === 0) return "–";
  const percent = ((100 * part) / (part + rest)).toFixed(1);
  return `${percent}% (${number(part)} of ${number(part + rest)})`;
}

function show(threshold, { tp, fp, fn, tn }, moved) {
  const texts = {
    threshold,
    tp: number(tp),
    fp: number(fp),
    fn: number(fn),
    tn: number(tn),
    sensitivity: share(tp, fn),
    specificity: share(tn, fp),
    ppv: share(tp, fp),
    npv: share(tn, fn),
  };
  for (const element of section.querySelectorAll("[data-shows]")) {
    element.textContent = texts[element.dataset.shows];
  }
  section.classList.toggle("moved", moved);
  reset.disabled = !moved;
}

function showMoved() {
  const { digits, positives, negatives } = chosen();
  const step = Math.round(slider.valueAsNumber * 10 ** digits);
  const counts = {
    tp: total(positives.slice(step)),
    fp: total(negatives.slice(step)),
    fn: total(positives.slice(0, step)),
    tn: total(negatives.slice(0, step)),
  };
  show(slider.valueAsNumber.toFixed(digits), counts, true);
}

function showReported() {
  const disease = chosen();
  slider.step = (10 ** -disease.digits).toFixed(disease.digits);
  slider.max = disease.highest;
  slider.value = disease.start;
  show(disease.threshold, disease.counts, false);
}

slider.addEventListener("input", showMoved);
reset.addEventListener("click", showReported);
chooser?.addEventListener("change", showReported);
section.classList.add("live");
showReported();
