import type { IncomingMessage } from 'node:http';
import type { ClientAddress, Viewer } from '../../api/context.js';
import type { Refusal } from '../../api/refusal.js';
import type { Config } from '../../infra/config.js';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import { ClientAddresses } from '../auth/client-address.js';
import type { SignIn } from '../auth/sign-in.js';
import { Budgets } from './budgets.js';
import { COST_MS, COST_MS_PER_BYTE } from './costs.js';
import type { Entrance } from './entrance.js';
import type { LoadShedder } from './load-shedder.js';
import { type Meter, tooBusy } from './meter.js';

const LIKELY_PROXIES = [
  '127.0.0.1/32',
  '::1/128',
  '10.0.0.0/8',
  '172.16.0.0/12',
  '192.168.0.0/16',
  'fc00::/7',
];

/** Identifies the caller of a request, and limits the time that is spent on verifying JWTs. */
export class Callers {
  readonly budgets: Budgets;
  private readonly addresses: ClientAddresses;

  constructor(
    config: Config,
    addresses: ClientAddresses,
    private readonly signIn: SignIn,
    private readonly entrance: Entrance,
    private readonly shedder: LoadShedder,
  ) {
    this.budgets = new Budgets(config);
    // If no proxies are configured, blocks and rate limits trust none. Budgets guess, or all visitors would share one.
    this.addresses = config.FLASHGATE_TRUSTED_PROXIES.length
      ? addresses
      : new ClientAddresses(LIKELY_PROXIES);
  }

  /** The address whose budgets a request draws on. */
  addressOf(request: IncomingMessage): ClientAddress {
    return this.addresses.of(request);
  }

  /** For callers who are not admins. Rejects with `Unavailable` if the keys that verify JWTs cannot be fetched. */
  identify(
    authorization: string | undefined,
    addressOf: () => ClientAddress,
  ): MaybePromise<Viewer | Refusal> {
    const { signIn } = this;
    const known = signIn.knownVisitor(authorization);
    if (known) return known;
    // A JWT that was valid is checked again even when others at its address have sent too many invalid ones.
    const refusal = signIn.wasValid(authorization as string) ? undefined : this.refuseCheck(addressOf);
    return refusal ?? this.check(authorization as string, addressOf);
  }

  private refuseCheck(addressOf: () => ClientAddress): Refusal | undefined {
    // An unverified JWT may belong to a buyer who is paying, so it gets that priority.
    if (!this.entrance.hasRoomFor('payer')) return tooBusy();
    // This also refuses new valid JWTs from that address, so it applies only while the node is busy.
    return this.entrance.isBusy ? this.badJwtsAt(addressOf()).check() : undefined;
  }

  private badJwtsAt(address: ClientAddress): Meter {
    return this.shedder.routineMeter(this.budgets.callerAt(address, 'bad JWTs'));
  }

  private async check(authorization: string, addressOf: () => ClientAddress): Promise<Viewer> {
    const enteredAtMs = this.entrance.enter();
    const viewer = await this.signIn.verify(authorization).finally(() => this.entrance.leave(enteredAtMs));
    if (viewer.role !== 'buyer')
      this.badJwtsAt(addressOf()).charge(COST_MS.badJwt + authorization.length * COST_MS_PER_BYTE.received);
    return viewer;
  }
}
