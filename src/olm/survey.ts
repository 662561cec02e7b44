import { sourceOf } from './classify.ts';
import type { Hold } from './intent.ts';
import { keyOf } from './names.ts';
import type { Plan, Planner } from './planner.ts';
import type { CsvRecord, Primary, NamespacedName, Lister } from './types.ts';

export const STATES = ['right', 'missing', 'drifted', 'orphaned', 'conflict', 'held'] as const;
export type State = (typeof STATES)[number];

/** The state of one slot from one primary's side. An orphan's primary may no longer exist. */
export interface Finding {
  owner: NamespacedName;
  ref: NamespacedName;
  state: State;
  seen: CsvRecord | undefined;
  plan: Plan;
}

export interface Tally extends NamespacedName {
  primary: Primary | undefined;
  hold: Hold | undefined;
  counts: Record<State, number>;
}

export interface SurveyOptions {
  /** Judges the slots that takeover leaves to OLM; without it they are passed over. */
  olm?: Planner;
  /** Corrects a cached record with what the caller knows. */
  view?: (ref: NamespacedName, cached: CsvRecord | undefined) => CsvRecord | undefined;
  onFinding?: (finding: Finding) => void;
}

/** Counts the copies of each primary of one name by state. */
export function surveyName(
  lister: Lister,
  planner: Planner,
  name: string,
  options: SurveyOptions = {},
): Tally[] {
  const tallies = new Map<string, Tally>();
  const tallyOf = (namespace: string): Tally => {
    let tally = tallies.get(namespace);
    if (!tally) {
      const primary = lister.primariesNamed(name).get(namespace);
      const intent = primary && planner.intent(lister, primary);
      const counts = { right: 0, missing: 0, drifted: 0, orphaned: 0, conflict: 0, held: 0 };
      tally = { namespace, name, primary, hold: intent?.kind === 'held' ? intent.reason : undefined, counts };
      tallies.set(namespace, tally);
    }
    return tally;
  };
  for (const namespace of lister.primariesNamed(name).keys()) tallyOf(namespace);

  for (const namespace of planner.namespacesFor(lister, name)) {
    const ref = { namespace, name };
    const cached = lister.csvsNamed(name).get(namespace);
    const seen = options.view ? options.view(ref, cached) : cached;
    let plan = planner.plan(lister, ref, seen);
    if (plan.verdict.kind === 'olm' && options.olm) plan = options.olm.plan(lister, ref, seen);
    const note = (source: string, state: State): void => {
      const owner = tallyOf(source);
      owner.counts[state]++;
      options.onFinding?.({ owner, ref, state, seen, plan });
    };
    const { verdict, write } = plan;
    for (const loser of verdict.losers) note(loser.namespace, 'conflict');
    if (verdict.kind === 'wanted')
      note(verdict.primary.namespace, !seen ? 'missing' : write ? 'drifted' : 'right');
    else if (verdict.kind === 'held') note(verdict.primary.namespace, 'held');
    else if (verdict.kind === 'unwanted' && seen?.kind === 'copy') note(sourceOf(seen), 'orphaned');
  }
  return [...tallies.values()];
}

export function survey(lister: Lister, planner: Planner, options: SurveyOptions = {}): Tally[] {
  return [...lister.names()]
    .flatMap((name) => surveyName(lister, planner, name, options))
    .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}
