// A falling staircase needs one entry a step. Past this many, the newest steps merge upwards.
const MAX_STEPS = 256;

/** The largest value noted lately. The span is given on each call, so it can change live. */
export class RecentPeak {
  /** Oldest and largest first. */
  readonly #steps: { value: number; at: number }[] = [];

  note(at: number, value: number, span: number): void {
    const steps = this.#steps;
    while (steps[0] && steps[0].at <= at - span) steps.shift();
    while ((steps.at(-2)?.value ?? Infinity) <= value) steps.pop();
    const last = steps.at(-1);
    if (last && (last.value <= value || steps.length >= MAX_STEPS)) {
      last.value = Math.max(last.value, value);
      last.at = at;
    } else {
      steps.push({ value, at });
    }
  }

  /** The largest value noted after `at - span`, and when it was last noted. */
  peak(at: number, span: number): Readonly<{ value: number; at: number }> | undefined {
    for (const step of this.#steps) if (step.at > at - span) return step;
    return undefined;
  }
}
