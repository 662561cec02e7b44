import type { Command } from 'commander';
import { dump } from 'js-yaml';
import { audit, type AuditReport } from '../inspect/audit.ts';
import { auditText } from './audit-text.ts';
import { connectionOptions, oneShot, timeoutOption, type ConnectionFlags } from './connect.ts';
import { command, duration, oneOf, toggle, UsageError, valued } from './flags.ts';
import { settingsFrom, policyOptions, type PolicyFlags } from './policy-flags.ts';
import { print, Progress } from './terminal.ts';

const FORMATS = {
  table: auditText,
  json: (report: AuditReport): string[] => JSON.stringify(report, undefined, 2).split('\n'),
  // Double quotes, because only there does an escaped character keep its value.
  yaml: (report: AuditReport): string[] =>
    dump(report, { skipInvalid: true, noRefs: true, forceQuotes: true, quotingType: '"', lineWidth: -1 })
      .trimEnd()
      .split('\n'),
};

const EXIT_CODES = { right: 0, wrong: 1, unknown: 2 };

interface AuditFlags extends ConnectionFlags, PolicyFlags {
  timeout: number;
  output: keyof typeof FORMATS;
  diff?: boolean;
  sample?: number;
}

export function auditCommand(): Command {
  return command(
    'audit',
    'report which copies are right and what they cost; writes nothing',
    valued('-o, --output <format>', 'table, json or yaml', oneOf(Object.keys(FORMATS)), 'table'),
    toggle('diff', 'show the changed fields of drifted copies, and who wrote them'),
    valued('--sample <duration>', "measure the cluster's CSV write rate for this long", duration('1s')),
    timeoutOption('10m'),
    connectionOptions(),
    policyOptions(),
  ).action((flags: AuditFlags) => {
    if (flags.sample && flags.sample >= flags.timeout)
      throw new UsageError('--sample must be shorter than --timeout');
    const settings = settingsFrom(flags);
    return oneShot(flags, async (client, signal) => {
      const progress = new Progress();
      const options = {
        settings,
        diff: flags.diff,
        sampleMs: flags.sample,
        progress: (line: string) => progress.show(line),
      };
      const report = await audit(client, options, signal).finally(() => progress.clear());
      for (const line of FORMATS[flags.output](report)) print(line);
      return EXIT_CODES[report.verdict];
    });
  });
}
