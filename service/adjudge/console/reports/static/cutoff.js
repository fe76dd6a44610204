// Every step's figures and marks are in the page already. The slider picks which are shown.
const slider = document.querySelector("#cutoff input[type=range]");

function showStep() {
  for (const part of document.querySelectorAll("#cutoff [data-step]")) {
    const isChosen = part.dataset.step === slider.value;
    part.toggleAttribute("hidden", !isChosen);
    if (isChosen && part.dataset.spoken) slider.setAttribute("aria-valuetext", part.dataset.spoken);
  }
}

if (slider) {
  slider.addEventListener("input", showStep);
  showStep();
}
