import { keyOf } from '../olm/names.ts';
import type { Planner } from '../olm/planner.ts';
import { STATES, survey, type Finding, type State, type SurveyOptions } from '../olm/survey.ts';
import type { Lister } from '../olm/types.ts';

export interface Counts {
  copies: Record<State, number>;
  primaries: { active: number; held: number };
  /** By the primary's key, for those with a copy missing, drifted or orphaned. */
  unconvergedSeconds: Map<string, number>;
}

/** Counts copies by state on demand, and dates each unconverged primary. */
export class Census {
  #since = new Map<string, number>();
  #takenAt = 0;

  constructor(
    private readonly lister: Lister,
    private readonly planner: Planner,
  ) {}

  take(nowSeconds: number, view?: SurveyOptions['view']): Counts {
    const due = new Map<string, number>();
    const onFinding = (finding: Finding): void => {
      if (finding.state !== 'missing' && finding.state !== 'drifted' && finding.state !== 'orphaned') return;
      const key = keyOf(finding.owner);
      due.set(key, Math.min(due.get(key) ?? Infinity, this.#dueSince(finding)));
    };
    const tallies = survey(this.lister, this.planner, { view, onFinding });

    // Only the first census has to trust the cluster: later ones know what was right the last time.
    for (const [key, since] of due) due.set(key, this.#since.get(key) ?? Math.max(since, this.#takenAt));
    this.#since = due;
    this.#takenAt = nowSeconds;

    const total = (state: State): number => tallies.reduce((sum, { counts }) => sum + counts[state], 0);
    const held = tallies.filter(({ hold }) => hold).length;
    return {
      copies: Object.fromEntries(STATES.map((state) => [state, total(state)])) as Record<State, number>,
      primaries: { active: tallies.filter(({ primary }) => primary).length - held, held },
      unconvergedSeconds: new Map([...due].map(([key, since]) => [key, Math.max(0, nowSeconds - since)])),
    };
  }

  /** The last change to anything that decides this slot. A deletion leaves no timestamp. */
  #dueSince({ owner, ref, seen }: Finding): number {
    const { lister } = this;
    const primary = lister.primariesNamed(owner.name).get(owner.namespace);
    if (!primary) return Date.now() / 1000;
    const inputs = [primary, seen, lister.namespaces().get(ref.namespace), lister.config()];
    return Math.max(
      ...[...inputs, ...lister.groupsIn(owner.namespace).values()].map((input) => input?.changedAt ?? 0),
    );
  }
}
