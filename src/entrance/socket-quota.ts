export const MAX_SOCKETS_PER_BUYER = 10;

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

/** The sockets of one process: in all, from each address, and of each buyer. */
export class SocketQuota {
  open = 0;
  readonly byBuyer = new Quota(MAX_SOCKETS_PER_BUYER);
  private readonly byAddress: Quota;

  constructor(
    private readonly maxOpen: number,
    maxPerAddress: number,
  ) {
    this.byAddress = new Quota(maxPerAddress);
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
