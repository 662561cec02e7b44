import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Option } from 'commander';
import { interruptible } from '../src/cli/connect.ts';
import { command, duration, integer, list, oneOf, text, valued } from '../src/cli/flags.ts';
import { complain, print } from '../src/cli/terminal.ts';
import { messageOf } from '../src/kube/errors.ts';
import { bareLoop } from './bare-loop.ts';
import { Benchmark, SUBJECTS, type BenchFlags } from './benchmark.ts';
import { chart } from './chart.ts';
import { dumpBenchmark } from './dump.ts';
import { PHASE_NAMES } from './phases.ts';
import { reportText } from './report.ts';
import { synthetic } from './synthetic.ts';

const listOf =
  <T extends string>(choices: readonly T[]) =>
  (value: string): T[] =>
    list(value).map(oneOf(choices));

const program = command(
  'bench',
  'Measures csv-sync beside a bare loop and any OLM binaries in OLM_BIN.',
  valued('--namespaces <count>', "target namespaces, the cluster's own included", integer(1, 100_000), '200'),
  valued('--operators <count>', 'all-namespaces operators', integer(1, 1000), '5'),
  valued('--repeats <count>', 'runs of each subject; the median is shown', integer(1, 100), '1'),
  valued('--subjects <names>', 'which to run', listOf(SUBJECTS), SUBJECTS.join()),
  valued('--phases <names>', 'which to run after the fan-out', listOf(PHASE_NAMES), PHASE_NAMES.join()),
  valued('--csvs <names>', 'these files of CSV_CORPUS_DIR, in place of --operators', list),
  valued(
    '--sample-bytes <count>',
    'made-up CSVs padded by this much, in place of CSV_CORPUS_DIR',
    integer(0, 900_000),
  ),
  valued('--idle <duration>', 'length of the idle phase', duration('100ms'), '10s'),
  valued(
    '--phase-timeout <duration>',
    'give up on a subject whose phase takes longer',
    duration('1s'),
    '30m',
  ),
  valued('--out <folder>', 'where results.json and chart.svg go', text, 'bench-results'),
  new Option('--kind', 'create a kind cluster, and remove it afterwards').conflicts('kubeconfig'),
  valued('--kubeconfig <path>', 'use an existing cluster that has no OLM', text),
  new Option('--yes', 'do not ask before using that cluster'),
  valued(
    '--synthetic <records>',
    'instead, put this many records through the index and planner',
    integer(10_000, 10_000_000),
  ),
  valued(
    '--dump <copies>',
    'instead, pipe dumps of this many copies to audit --from',
    integer(100, 1_000_000),
  ),
).action(async (flags: BenchFlags & { out: string; synthetic?: number; dump?: number }) => {
  if (flags.dump) return print(...(await dumpBenchmark(flags.dump)));
  if (flags.synthetic) return print(...synthetic(flags.synthetic));
  await mkdir(flags.out, { recursive: true });
  const results = await interruptible(undefined, (signal) => new Benchmark(flags, signal).run());
  await writeFile(join(flags.out, 'results.json'), `${JSON.stringify(results, undefined, 2)}\n`);
  await writeFile(join(flags.out, 'chart.svg'), chart(results));
  print(...reportText(results), '', `The figures of every run, and a chart, are in ${flags.out}.`);
  if (results.subjects.some(({ failures }) => failures.length > 0)) process.exitCode = 1;
});

try {
  const [mode, kubeconfig = '', home = ''] = process.argv.slice(2);
  await (mode === 'bare-loop' ? bareLoop(kubeconfig, home) : program.parseAsync());
} catch (error) {
  complain(`bench: ${messageOf(error)}`);
  process.exitCode = 2;
}
