import { cpus, totalmem } from 'node:os';
import { delimiter } from 'node:path';
import { UsageError } from '../src/cli/flags.ts';
import { complain, formatBytes } from '../src/cli/terminal.ts';
import { messageOf } from '../src/kube/errors.ts';
import { Admin, type Manifest } from '../src/sandbox/admin.ts';
import { crdsIn, minimalCrds } from '../src/sandbox/crds.ts';
import { corpusIn, sampleCsv } from '../src/sandbox/samples.ts';
import { existingCluster, kindCluster, localCluster, type Cluster } from './cluster.ts';
import { installable } from './olm-install.ts';
import { PHASE_NAMES, PHASES, type PhaseName } from './phases.ts';
import { formatSeconds, type Results, type Run, type SubjectResult } from './results.ts';
import { floor, olm, ours, type Subject } from './subjects.ts';
import { Trial } from './trial.ts';
import { Workload } from './workload.ts';

export const SUBJECTS = ['olm', 'ours', 'slim', 'floor'] as const;
const STANDARD_CSVS = ['argocd', 'cert-manager', 'strimzi', 'netobserv', 'etcd'];
const STANDARD_BYTES = 45_000;

export interface BenchFlags {
  namespaces: number;
  operators: number;
  repeats: number;
  subjects: (typeof SUBJECTS)[number][];
  phases: PhaseName[];
  csvs?: string[];
  sampleBytes?: number;
  idle: number;
  phaseTimeout: number;
  kind?: boolean;
  kubeconfig?: string;
  yes?: boolean;
}

function chooseCsvs({ csvs, operators, sampleBytes }: BenchFlags): Manifest[] {
  const dir = process.env.CSV_CORPUS_DIR;
  if (csvs && !dir) throw new UsageError('--csvs names files in CSV_CORPUS_DIR, which is not set');
  if (!dir || sampleBytes !== undefined) {
    return Array.from({ length: operators }, (_, index) =>
      sampleCsv(`operator-${index}`, sampleBytes ?? STANDARD_BYTES),
    );
  }
  const corpus = corpusIn(dir);
  const names =
    csvs ??
    [...new Set([...STANDARD_CSVS.filter((name) => corpus.has(name)), ...corpus.keys()])].slice(0, operators);
  if (!csvs && names.length < operators)
    throw new UsageError(`${dir} has only ${names.length} CSVs; use --sample-bytes for more`);
  return names.map((name) => {
    const csv = corpus.get(name);
    if (!csv) throw new UsageError(`${dir} has no ${name}.json`);
    return csv;
  });
}

function chooseSubjects(flags: BenchFlags): Subject[] {
  let binaries = flags.subjects.includes('olm')
    ? (process.env.OLM_BIN?.split(delimiter).filter(Boolean) ?? [])
    : [];
  if (binaries.length > 0 && (flags.kind ?? flags.kubeconfig)) {
    complain(
      'OLM_BIN is not used: OLM changes objects all over a cluster, so it runs only on the local control plane',
    );
    binaries = [];
  }
  if (binaries.length > 0 && !process.env.OLM_CRDS_DIR)
    throw new UsageError("OLM_BIN needs OLM's CRDs in OLM_CRDS_DIR");
  const own = { ours: ours(false), slim: ours(true), floor: floor() };
  const subjects = [
    ...binaries.map(olm),
    ...flags.subjects.flatMap((name) => (name === 'olm' ? [] : [own[name]])),
  ];
  if (subjects.length === 0)
    throw new UsageError('there is no subject to run: set OLM_BIN, or widen --subjects');
  return subjects;
}

/** Runs every subject through the phases, each on a cluster in the same state. */
export class Benchmark {
  readonly #subjects: Subject[];
  readonly #csvs: Manifest[];
  /** The primaries as OLM installed them, status and all. The other subjects then copy the same bytes. */
  #installed: Manifest[] | undefined;
  readonly #results: Results;

  constructor(
    private readonly flags: BenchFlags,
    private readonly signal: AbortSignal,
  ) {
    this.#subjects = chooseSubjects(flags);
    const csvs = chooseCsvs(flags);
    this.#csvs = this.#subjects.some(({ kind }) => kind === 'olm') ? csvs.map(installable) : csvs;
    const setup = {
      hardware: `${cpus().length} x ${cpus()[0]?.model ?? 'unknown CPU'}, ${formatBytes(totalmem())}`,
      node: process.version,
      cluster: flags.kind ? 'kind' : flags.kubeconfig ? 'existing' : 'local etcd and kube-apiserver',
      crds: process.env.OLM_CRDS_DIR ? "OLM's" : 'minimal',
      operators: this.#csvs.map(({ metadata }) => metadata.name).join(', '),
      repeats: flags.repeats,
    };
    this.#results = { setup, copies: 0, subjects: [] };
  }

  async run(): Promise<Results> {
    const { flags, signal } = this;
    let lasting: Cluster | undefined;
    if (flags.kind) lasting = await kindCluster(signal);
    if (flags.kubeconfig) lasting = await existingCluster(flags.kubeconfig, flags.yes ?? false, signal);
    const results = this.#subjects.map(({ name, kind }): SubjectResult => ({
      name,
      kind,
      runs: [],
      failures: [],
    }));
    try {
      // Subjects take turns, so that a slow spell of the machine does not fall on one alone.
      for (let repeat = 1; repeat <= flags.repeats; repeat++) {
        for (const [index, subject] of this.#subjects.entries()) {
          const cluster = lasting ?? (await localCluster(signal));
          const label = `[${repeat}/${flags.repeats}] ${subject.name}`;
          await this.#trial(subject, cluster, label, results[index] as SubjectResult).finally(
            () => lasting ?? cluster.close(),
          );
        }
      }
    } finally {
      await lasting?.close();
    }
    return { ...this.#results, subjects: results };
  }

  async #trial(subject: Subject, cluster: Cluster, label: string, result: SubjectResult): Promise<void> {
    const ended = new AbortController();
    const signal = AbortSignal.any([this.signal, ended.signal]);
    const admin = new Admin(cluster.kubeconfig, { manager: 'bench', signal });
    const workload = new Workload(admin, cluster.disposable);
    const csvs = subject.kind === 'olm' ? this.#csvs : (this.#installed ?? this.#csvs);
    const trial = new Trial(subject, workload, csvs, cluster.kubeconfig, signal);
    try {
      complain(`${label}: setting up`);
      await workload.prepare(
        process.env.OLM_CRDS_DIR ? crdsIn(process.env.OLM_CRDS_DIR) : minimalCrds(),
        this.flags.namespaces,
        signal,
      );
      const installed = await trial.begin();
      this.#installed ??= installed;
      this.#results.copies = workload.targets.length * csvs.length;
      this.#results.setup.namespaces = workload.targets.length;
      this.#results.setup.server = String((await admin.send('GET', '/version')).gitVersion);
      await this.#phases(trial, label, result, ended);
    } finally {
      ended.abort();
      await trial.stop();
      admin.close();
      if (!cluster.disposable) await workload.cleanUp(cluster.kubeconfig);
    }
  }

  async #phases(trial: Trial, label: string, result: SubjectResult, ended: AbortController): Promise<void> {
    const { phases, idle, phaseTimeout } = this.flags;
    const run: Run = {};
    result.runs.push(run);
    // The fan-out makes the copies that every other phase works on.
    for (const name of PHASE_NAMES.filter((each) => each === 'fan-out' || phases.includes(each))) {
      if (PHASES[name].reactive && trial.subject.kind === 'floor') continue;
      const ticker = setInterval(
        () => complain(`${label}: ${name}, ${trial.observer.outstanding} copies to go`),
        15_000,
      );
      const timer = setTimeout(
        () => ended.abort(new Error('it did not finish within --phase-timeout')),
        phaseTimeout,
      );
      try {
        const measured = await PHASES[name].run(trial, idle);
        if (!measured) continue;
        run[name] = measured;
        complain(`${label}: ${name} took ${formatSeconds(measured.seconds)} and ${measured.writes} writes`);
      } catch (error) {
        this.signal.throwIfAborted();
        result.failures.push(`${name}: ${messageOf(error)}`);
        complain(`${label}: ${name} failed: ${messageOf(error)}`);
        return;
      } finally {
        clearInterval(ticker);
        clearTimeout(timer);
      }
    }
  }
}
