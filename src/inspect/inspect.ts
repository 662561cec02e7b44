import { describeHold, type Hold } from '../olm/intent.ts';
import type { Planner, TakeoverState } from '../olm/planner.ts';
import { surveyName, type State, type SurveyOptions } from '../olm/survey.ts';
import type { Lister, NamespacedName } from '../olm/types.ts';

type Problem = Exclude<State, 'right' | 'held' | 'settling'>;

/** How one primary's copies stand. This is part of audit's JSON. */
export interface Standing extends NamespacedName {
  /** False where only orphans are left. */
  exists: boolean;
  held: { reason: Hold; message: string } | null;
  copies: Record<State | 'wanted', number>;
  namespaces: Record<Problem, string[]>;
}

/** A copy that is settling is not wrong. */
export function isRight({ held, namespaces }: Standing): boolean {
  return !held && Object.values(namespaces).every((list) => list.length === 0);
}

/** The states of a takeover in which the copies cannot be called right, however they look. */
export const TAKEOVER_PROBLEMS: Partial<Record<TakeoverState, string>> = {
  standing_down:
    'a takeover is asked for, but OLM is still copying: run csv-sync takeover, or set disableCopiedCSVs in the OLMConfig',
  foreign:
    "copies were made under --takeover or a CopyPolicy, and this command lacks the settings to judge them: give it the controller's shaping flags, or the right to list copypolicies",
};

/** The planner's judgement, for commands that only look. */
export class Inspector {
  /** What takeover leaves to OLM is right when it is as OLM makes it. */
  readonly #olm: Planner;

  constructor(
    private readonly lister: Lister,
    readonly planner: Planner,
  ) {
    this.#olm = planner.olmPlanner();
  }

  inspect(name: string, options: Pick<SurveyOptions, 'now' | 'onFinding' | 'onIgnored'>): Standing[] {
    const problems = new Map<string, Standing['namespaces']>();
    const problemsOf = ({ namespace }: NamespacedName): Standing['namespaces'] => {
      const lists = problems.get(namespace) ?? { missing: [], drifted: [], orphaned: [], conflict: [] };
      problems.set(namespace, lists);
      return lists;
    };
    const tallies = surveyName(this.lister, this.planner, name, {
      ...options,
      olm: this.#olm,
      onFinding: (finding) => {
        const { state, owner, ref } = finding;
        if (state !== 'right' && state !== 'held' && state !== 'settling')
          problemsOf(owner)[state].push(ref.namespace);
        options.onFinding?.(finding);
      },
    });
    return tallies.map((tally) => {
      const { namespace, primary, hold, counts } = tally;
      return {
        namespace,
        name,
        exists: primary !== undefined,
        held: hold && primary ? { reason: hold, message: describeHold(hold, primary) } : null,
        copies: {
          wanted: counts.right + counts.missing + counts.drifted + counts.conflict + counts.settling,
          ...counts,
        },
        namespaces: problemsOf(tally),
      };
    });
  }
}
