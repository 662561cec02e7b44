import './heap.ts';
import { Command, CommanderError } from 'commander';
import { messageOf } from '../kube/errors.ts';
import { auditCommand } from './audit.ts';
import { checkCommand } from './check.ts';
import { cleanupCommand } from './cleanup.ts';
import { VERSION } from './connect.ts';
import { demoCommand } from './demo.ts';
import { applyEnvironment, normaliseSwitches } from './flags.ts';
import { runCommand } from './run.ts';
import { complain } from './terminal.ts';
import { waitCommand } from './wait.ts';

const ENVIRONMENT_HELP = '\nEach flag also reads a variable: --log-level reads CSV_SYNC_LOG_LEVEL.';

function buildProgram(): Command {
  const program = new Command('csv-sync')
    .description("Keeps OLM's copied ClusterServiceVersions right, with the fewest writes and little memory.")
    .version(VERSION, '--version')
    .exitOverride()
    .configureOutput({
      outputError: (line) =>
        complain(
          line
            .trim()
            .replace(/^error:/, 'csv-sync:')
            .replaceAll('\n', ' '),
        ),
    });
  for (const each of [runCommand(), auditCommand(), waitCommand(), checkCommand(), cleanupCommand()]) {
    each.addHelpText('after', ENVIRONMENT_HELP).hook('preAction', () => applyEnvironment(each, process.env));
    program.addCommand(each.copyInheritedSettings(program));
  }
  return program.addCommand(demoCommand().copyInheritedSettings(program));
}

// A reader that has seen enough, such as head, is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  const program = buildProgram();
  await program.parseAsync(normaliseSwitches(process.argv.slice(2), program.commands), { from: 'user' });
} catch (error) {
  if (!(error instanceof CommanderError)) complain(`csv-sync: ${messageOf(error)}`);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
}
// A hung proxy or DNS lookup must not keep a finished command alive.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
