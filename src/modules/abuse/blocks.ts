import type { Context } from '../../api/context.js';
import { badInput } from '../../api/errors.js';
import { bitsOf, parseNetwork } from '../../infra/networks.js';
import type { LiveSettings } from '../../infra/postgres/live-settings.js';

const MAX_BLOCKS = 50_000;

export type BlockKind = 'BUYER' | 'NETWORK';

/** Who may not buy. Every node holds the whole list, so a check calls no store. */
export class Blocks {
  private buyerIds = new Set<string>();
  /** Network prefixes, grouped by their number of host bits. */
  private networks = new Map<bigint, Set<bigint>>();

  constructor(private readonly settings: LiveSettings) {
    settings.follow(() => this.reload());
  }

  isBlocked(context: Context): boolean {
    if (this.buyerIds.has(context.buyerId)) return true;
    for (const [hostBits, prefixes] of this.networks)
      if (prefixes.has(context.address.bits >> hostBits)) return true;
    return false;
  }

  /** Returns how many were not blocked before. `field` is the input field to name in an error. */
  add(kind: BlockKind, values: string[], reason: string, field: string): Promise<number> {
    return this.settings.change(async (tx) => {
      const { count } = await tx.block.createMany({
        data: values.map((value) => ({ kind, value, reason })),
        skipDuplicates: true,
      });
      if ((await tx.block.count()) > MAX_BLOCKS)
        throw badInput(field, `would make more than the ${MAX_BLOCKS} blocks allowed`);
      return count;
    });
  }

  remove(kind: BlockKind, values: string[]): Promise<number> {
    return this.settings.change(
      async (tx) => (await tx.block.deleteMany({ where: { kind, value: { in: values } } })).count,
    );
  }

  private async reload(): Promise<void> {
    const blocks = await this.settings.db.block.findMany({ select: { kind: true, value: true } });
    this.buyerIds = new Set(blocks.filter(({ kind }) => kind === 'BUYER').map(({ value }) => value));
    this.networks = new Map();
    for (const { value } of blocks.filter(({ kind }) => kind === 'NETWORK')) {
      const [ip, prefixLength] = parseNetwork(value);
      const hostBits = BigInt((ip.kind() === 'ipv4' ? 32 : 128) - prefixLength);
      this.networks.set(
        hostBits,
        (this.networks.get(hostBits) ?? new Set<bigint>()).add(bitsOf(ip) >> hostBits),
      );
    }
  }
}
