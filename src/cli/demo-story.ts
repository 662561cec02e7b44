import { formatDuration } from '../kube/duration.ts';
import { CSVS, GROUPS } from '../olm/names.ts';
import { NO_FLAGS, type Settings } from '../olm/settings.ts';
import { fieldsOf } from '../olm/types.ts';
import { Admin } from '../sandbox/admin.ts';
import { ControllerProcess } from '../sandbox/controller-process.ts';
import { installCrds, minimalCrds } from '../sandbox/crds.ts';
import { running, sampleCsv } from '../sandbox/samples.ts';
import { until } from '../sandbox/until.ts';
import { audit, type AuditReport } from '../inspect/audit.ts';
import { converge } from '../inspect/converge.ts';
import { auditText } from './audit-text.ts';
import { settingsFrom } from './policy-flags.ts';
import { formatBytes, print } from './terminal.ts';

const HOME = 'operators';
const OPERATORS = ['database', 'messaging', 'monitoring'].map((name) => sampleCsv(name, 40_000));
const TENANTS = Array.from({ length: 46 }, (_, index) => `team-${index + 1}`);
/** The tenants, and the four namespaces that every cluster has. */
const TARGETS = TENANTS.length + 4;
const RESYNCS = 3;

/** The demo's steps. Each fails unless the API server counted exactly the fewest writes possible. */
export class Story {
  readonly #admin: Admin;
  #controller: ControllerProcess | undefined;
  #settings: Settings = NO_FLAGS;

  constructor(
    private readonly kubeconfig: string,
    private readonly bundle: string,
    private readonly signal: AbortSignal,
  ) {
    this.#admin = new Admin(kubeconfig, { manager: 'demo-user', signal });
  }

  async tell(): Promise<void> {
    const [admin, { signal }] = [this.#admin, this];
    const name = OPERATORS[0]?.metadata.name ?? '';
    await installCrds(admin, minimalCrds(), signal);
    await admin.createNamespaces([HOME, ...TENANTS]);
    await admin.create(GROUPS, { metadata: { name: 'global', namespace: HOME }, spec: {} });
    for (const csv of OPERATORS) await admin.create(CSVS, running(csv, HOME));
    print(
      `${OPERATORS.length} operators target ${TARGETS} namespaces. Writes are the API server's count, less the demo's own.`,
      '',
    );

    const copies = OPERATORS.length * TARGETS;
    await this.#step(`Fan-out: ${copies} copies made`, 2 * copies, () => this.#start([]));
    await this.#step('Tampering: an edited copy reverted', 1, async () => {
      const ref = { namespace: 'team-1', name };
      await admin.patch(CSVS, ref, { spec: { displayName: 'Tampered' } });
      const reverted = async (): Promise<boolean> =>
        fieldsOf((await admin.get(CSVS, ref))?.spec).displayName !== 'Tampered';
      await until('the edit to be reverted', reverted, { signal, intervalMs: 5 });
    });
    await this.#step(`New namespace: ${OPERATORS.length} copies made`, 2 * OPERATORS.length, () =>
      admin.createNamespaces(['newcomer']),
    );
    await this.#step(`Uninstall: ${TARGETS + 1} copies removed`, TARGETS + 1, () =>
      admin.remove(CSVS, { namespace: HOME, name }),
    );
    await this.#step(`Quiet: ${RESYNCS} resyncs`, 0, async () =>
      this.#controller?.resyncs(RESYNCS, { signal }),
    );

    const full = await this.#audit();
    print('', '$ csv-sync audit', ...auditText(full), '');
    await this.#step(
      `Slim: ${full.totals.copies.right} copies converted in place`,
      2 * full.totals.copies.right,
      () => {
        this.#settings = settingsFrom({ slim: true });
        return this.#start(['--slim']);
      },
    );
    const slim = await this.#audit();
    print(
      `     The copies took ${formatBytes(full.totals.storedBytes)} and now take ${formatBytes(slim.totals.storedBytes)}.`,
    );
  }

  async close(): Promise<void> {
    await this.#controller?.stop();
    this.#admin.close();
  }

  async #start(args: string[]): Promise<void> {
    await this.#controller?.stop('SIGTERM');
    this.#controller = new ControllerProcess(this.bundle, [
      '--kubeconfig',
      this.kubeconfig,
      '--resync=1s',
      ...args,
    ]);
    await this.#controller.ready({ signal: this.signal });
  }

  async #converged(): Promise<void> {
    await converge(this.#admin.client, this.#settings, {}, this.signal);
    this.signal.throwIfAborted();
  }

  async #audit(): Promise<AuditReport> {
    const report = await audit(this.#admin.client, { settings: this.#settings }, this.signal);
    if (report.verdict !== 'right') throw new Error('the audit found a copy that is not right');
    return report;
  }

  async #step(title: string, floor: number, act: () => Promise<unknown>): Promise<void> {
    const before = await this.#admin.csvWrites();
    const startedAt = performance.now();
    await act();
    const counted = async (): Promise<boolean> => (await this.#admin.csvWrites()) - before >= floor;
    await until(`the writes of "${title}"`, counted, { signal: this.signal });
    const took = formatDuration(performance.now() - startedAt);
    await this.#converged();
    const writes = (await this.#admin.csvWrites()) - before;
    if (writes !== floor) throw new Error(`"${title}" took ${writes} writes, not ${floor}`);
    print(
      `ok   ${title.padEnd(42)} ${took.padStart(7)} ${String(writes).padStart(5)} ${writes === 1 ? 'write' : 'writes'}`,
    );
  }
}
