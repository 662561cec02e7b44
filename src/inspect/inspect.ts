import { HOLDS, type Hold } from '../olm/intent.ts';
import { Planner } from '../olm/planner.ts';
import { plainPolicy, type Policy } from '../olm/policy.ts';
import { surveyName, type Finding, type State } from '../olm/survey.ts';
import type { NamespacedName, Lister } from '../olm/types.ts';

type Problem = Exclude<State, 'right' | 'held'>;

/** How one primary's copies stand. This is part of audit's JSON. */
export interface Standing extends NamespacedName {
  /** False where only orphans are left. */
  exists: boolean;
  held: { reason: Hold; message: string } | null;
  copies: Record<State | 'wanted', number>;
  namespaces: Record<Problem, string[]>;
}

export function isRight({ held, namespaces }: Standing): boolean {
  return !held && Object.values(namespaces).every((list) => list.length === 0);
}

/** The planner's judgement, for commands that only look. */
export class Inspector {
  readonly #planner: Planner;
  /** What takeover leaves to OLM is right when it is as OLM makes it. */
  readonly #olm: Planner;

  constructor(
    private readonly lister: Lister,
    policy: Policy,
  ) {
    this.#planner = new Planner(policy);
    this.#olm = new Planner(plainPolicy(policy.protectedNamespaces));
  }

  inspect(name: string, onFinding?: (finding: Finding) => void): Standing[] {
    const problems = new Map<string, Standing['namespaces']>();
    const problemsOf = ({ namespace }: NamespacedName): Standing['namespaces'] => {
      const lists = problems.get(namespace) ?? { missing: [], drifted: [], orphaned: [], conflict: [] };
      problems.set(namespace, lists);
      return lists;
    };
    const tallies = surveyName(this.lister, this.#planner, name, {
      olm: this.#olm,
      onFinding: (finding) => {
        const { state, owner, ref } = finding;
        if (state !== 'right' && state !== 'held') problemsOf(owner)[state].push(ref.namespace);
        onFinding?.(finding);
      },
    });
    return tallies.map((tally) => {
      const { right, missing, drifted, conflict } = tally.counts;
      return {
        namespace: tally.namespace,
        name,
        exists: tally.primary !== undefined,
        held: tally.hold ? { reason: tally.hold, message: HOLDS[tally.hold] } : null,
        copies: { wanted: right + missing + drifted + conflict, ...tally.counts },
        namespaces: problemsOf(tally),
      };
    });
  }
}
