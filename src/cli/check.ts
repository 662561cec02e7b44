import type { Command } from 'commander';
import { preflight } from '../inspect/preflight.ts';
import { connectionOptions, oneShot, timeoutOption, type ConnectionFlags } from './connect.ts';
import { electionOptions, leaseFrom, type ElectionFlags } from './election-flags.ts';
import { command, toggle } from './flags.ts';
import { print } from './terminal.ts';

interface CheckFlags extends ConnectionFlags, ElectionFlags {
  timeout: number;
  dryRun?: boolean;
}

export function checkCommand(): Command {
  return command(
    'check',
    'review the connection, the CRDs and every permission that run needs',
    timeoutOption('30s'),
    toggle('dry-run', 'check only what run --dry-run needs'),
    connectionOptions(),
    electionOptions(),
  ).action((flags: CheckFlags) =>
    oneShot(flags, async (client, signal, connection) => {
      // Naming the Lease's namespace is reason enough to check it.
      const leaderElect = flags.leaderElect ?? flags.leaderElectionNamespace !== undefined;
      const lease = flags.dryRun ? undefined : leaseFrom({ ...flags, leaderElect }, connection);
      const problems = await preflight(client, { write: !flags.dryRun, lease }, signal);
      print(...problems);
      if (problems.length > 0) return 1;
      print(`ok: ${client.server.origin} serves the CRDs and grants every permission needed`);
      if (!lease && !flags.dryRun) print('the Lease was not checked; add --leader-elect to include it');
      return 0;
    }),
  );
}
