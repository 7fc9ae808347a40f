const MAX_SOCKETS_PER_BUYER = 10;
/** The share of a process's sockets that visitors may use. The rest are kept for buyers. */
const VISITORS_SHARE = 1 / 3;

/** How many of something each holder has, up to a limit. It keeps nothing for a holder with none. */
export class Quota {
  private readonly counts = new Map<string, number>();

  constructor(private readonly limit: number) {}

  countOf(holder: string): number {
    return this.counts.get(holder) ?? 0;
  }

  take(holder: string): boolean {
    if (this.countOf(holder) >= this.limit) return false;
    this.counts.set(holder, this.countOf(holder) + 1);
    return true;
  }

  giveBack(holder: string): void {
    if (this.countOf(holder) > 1) this.counts.set(holder, this.countOf(holder) - 1);
    else this.counts.delete(holder);
  }
}

/** The sockets of one process: in all, from each address, of each buyer, and of all visitors. */
export class SocketQuota {
  open = 0;
  private readonly byBuyer = new Quota(MAX_SOCKETS_PER_BUYER);
  private readonly ofVisitors: Quota;
  private readonly byAddress: Quota;

  constructor(
    private readonly maxOpen: number,
    maxPerAddress: number,
  ) {
    this.byAddress = new Quota(maxPerAddress);
    this.ofVisitors = new Quota(maxOpen * VISITORS_SHARE);
  }

  /** Counts a socket against its buyer's quota, or the visitors'. If there is room, returns a function that undoes it. */
  assign(buyerId = ''): (() => void) | undefined {
    const quota = buyerId ? this.byBuyer : this.ofVisitors;
    return quota.take(buyerId) ? () => quota.giveBack(buyerId) : undefined;
  }

  take(address: string | undefined): boolean {
    if (this.open >= this.maxOpen || (address && !this.byAddress.take(address))) return false;
    this.open++;
    return true;
  }

  giveBack(address: string | undefined): void {
    this.open--;
    if (address) this.byAddress.giveBack(address);
  }
}
