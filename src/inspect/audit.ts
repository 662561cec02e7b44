import type { Client } from '../kube/client/client.ts';
import { hasCode, messageOf } from '../kube/errors.ts';
import { pathOf } from '../kube/resource.ts';
import { ApiSource, asObject, type OnItem } from '../kube/informer/source.ts';
import { diffCopy, type FieldChange } from '../olm/diff.ts';
import { CSVS, keyOf, OPT_OUT_LABEL, SUBSCRIPTIONS } from '../olm/names.ts';
import type { Ignored, TakeoverState } from '../olm/planner.ts';
import type { Settings } from '../olm/settings.ts';
import { noCounts, type Finding } from '../olm/survey.ts';
import { fieldsOf, type NamespacedName, type Lister } from '../olm/types.ts';
import { Informers } from '../view/informers.ts';
import { Inspector, isRight, TAKEOVER_PROBLEMS, type Standing } from './inspect.ts';
import { Sampler, type Sample } from './sample.ts';
import { stored } from '../view/transform.ts';
import { Weigher, type Weight } from './weigher.ts';

export interface OperatorReport extends Standing, Weight {
  diffs?: { namespace: string; changes: FieldChange[]; moreChanges: number }[];
}

export interface AuditReport {
  verdict: 'right' | 'wrong' | 'unknown';
  takeover: TakeoverState;
  operators: OperatorReport[];
  totals: Weight & { copies: Standing['copies'] };
  /** Subscriptions whose installed CSV is only a copy. */
  subscriptions: (NamespacedName & { csv: string })[];
  sample?: Sample;
  notes: string[];
}

export interface AuditOptions {
  settings: Settings;
  diff?: boolean | undefined;
  sampleMs?: number | undefined;
  progress?: (line: string) => void;
}

/** Each diff costs a GET, and after a change of options every copy has drifted in the same way. */
const MAX_DIFFS_PER_OPERATOR = 25;
const MAX_CHANGES_PER_COPY = 25;

const IGNORED: Partial<Record<Ignored, string>> = {
  optOut: `namespaces labelled ${OPT_OUT_LABEL}=true were not judged: the label has no effect while OLM is copying`,
  console:
    "the copies in openshift are the console's, and were not judged; --protected-namespaces openshift includes them",
};

/** Judges every copy with the controller's planner. Sends nothing but GETs. */
export async function audit(
  client: Client,
  options: AuditOptions,
  signal: AbortSignal,
): Promise<AuditReport> {
  const { settings, progress } = options;
  let read = 0;
  const weigher = new Weigher(settings, () => progress?.(`read ${++read} CSVs`));
  const { informers, sample } = await observe(client, weigher, options, signal);

  const { view: lister, planner } = informers;
  const inspector = new Inspector(lister, planner);
  const takeover = planner.takeoverState(lister);
  const operators: OperatorReport[] = [];
  const notes = new Set(
    [
      TAKEOVER_PROBLEMS[takeover],
      informers.policy?.invalid && `the CopyPolicy is invalid: ${informers.policy.invalid}`,
    ].filter((note) => typeof note === 'string'),
  );
  const onIgnored = (_: NamespacedName, why: Ignored): void => {
    if (IGNORED[why]) notes.add(IGNORED[why]);
  };
  for (const name of lister.names()) {
    const findings: Finding[] = [];
    const weights = new Map<string, Weight>();
    const onFinding = (finding: Finding): void => {
      const { owner, seen, state } = finding;
      const weight = seen && state !== 'conflict' ? weigher.weights.get(seen) : undefined;
      if (weight) weights.set(owner.namespace, add(weight, weights.get(owner.namespace) ?? NOTHING));
      if (options.diff && state === 'drifted') findings.push(finding);
    };
    const standings = inspector.inspect(name, { now: Date.now(), onFinding, onIgnored });
    for (const standing of standings) {
      const drifted = findings.filter(({ owner }) => owner.namespace === standing.namespace);
      const diffs = options.diff
        ? await diffsOf(client, drifted.slice(0, MAX_DIFFS_PER_OPERATOR), signal)
        : undefined;
      operators.push({ ...standing, ...(weights.get(standing.namespace) ?? NOTHING), diffs });
    }
  }
  operators.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));

  const subscriptions = await misledSubscriptions(client, lister, signal).catch((error: unknown) => {
    if (!hasCode(error, 403, 404)) throw error;
    notes.add(
      `Subscriptions were not checked: ${error.code === 404 ? 'their CRD is not installed' : messageOf(error)}`,
    );
    return [];
  });
  const wrong = !operators.every(isRight) || subscriptions.length > 0 || sample?.hotLoop === true;
  const judged =
    wrong || takeover === 'standing_down' ? 'wrong' : sample?.hotLoop === null ? 'unknown' : 'right';
  const verdict = takeover === 'foreign' ? 'unknown' : judged;
  return {
    verdict,
    takeover,
    operators,
    totals: totalOf(operators),
    subscriptions,
    sample,
    notes: [...notes],
  };
}

async function observe(
  client: Client,
  weigher: Weigher,
  { settings, sampleMs, progress }: AuditOptions,
  signal: AbortSignal,
): Promise<{ informers: Informers; sample?: Sample }> {
  const sampler = new Sampler();
  const informers = new Informers(client, {
    settings,
    transform: weigher.transform,
    consistent: true,
    onChange: (change) => sampler.onChange(change),
    onNotice: (resource, { kind }) => {
      if (resource === CSVS && (kind === 'failed' || kind === 'expired')) sampler.onGap();
    },
  });
  await informers.load(signal);
  if (!sampleMs) return { informers };
  const stop = new AbortController();
  const watching = informers.run(stop.signal);
  try {
    return { informers, sample: await sampler.measure(client, sampleMs, signal, progress) };
  } finally {
    stop.abort();
    await watching;
  }
}

async function diffsOf(
  client: Client,
  drifted: Finding[],
  signal: AbortSignal,
): Promise<OperatorReport['diffs']> {
  const diffs: OperatorReport['diffs'] = [];
  for (const { ref, plan } of drifted) {
    if (plan.verdict.kind !== 'wanted') continue;
    try {
      const copy = stored(
        asObject(await client.json({ path: pathOf(CSVS, ref.namespace, ref.name), signal })),
      );
      const changes = diffCopy(plan.verdict.wanted, copy);
      diffs.push({
        namespace: ref.namespace,
        moreChanges: changes.splice(MAX_CHANGES_PER_COPY).length,
        changes,
      });
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }
  return diffs;
}

async function misledSubscriptions(
  client: Client,
  lister: Lister,
  signal: AbortSignal,
): Promise<AuditReport['subscriptions']> {
  const misled: AuditReport['subscriptions'] = [];
  const onItem: OnItem = (object) => {
    const { namespace = '', name } = object.metadata;
    const { installedCSV, currentCSV } = fieldsOf(stored(object).status);
    const names = [installedCSV, currentCSV].filter((each) => typeof each === 'string');
    const csv = names.find((each) => lister.csvsNamed(each).get(namespace)?.kind === 'copy');
    if (csv) misled.push({ namespace, name, csv });
  };
  await new ApiSource(client, SUBSCRIPTIONS).list({ kind: 'latest' }, onItem, signal);
  return misled;
}

const NOTHING: Weight = { storedBytes: 0, slimSavesBytes: 0 };

function add(a: Weight, b: Weight): Weight {
  return { storedBytes: a.storedBytes + b.storedBytes, slimSavesBytes: a.slimSavesBytes + b.slimSavesBytes };
}

function totalOf(operators: readonly OperatorReport[]): AuditReport['totals'] {
  const copies = { wanted: 0, ...noCounts() };
  for (const operator of operators) {
    for (const state of Object.keys(copies) as (keyof typeof copies)[])
      copies[state] += operator.copies[state];
  }
  return { copies, ...operators.reduce(add, NOTHING) };
}
