import { Arg, Field, Float, Int, Mutation, ObjectType, Query, Resolver } from 'type-graphql';
import { checked, whole } from '../../api/input.js';
import { Allow } from '../../api/roles.js';
import type { Entrance } from './entrance.js';
import type { SocketQuota } from './socket-quota.js';

@ObjectType({ description: 'The load on the node that answered.' })
class NodeStatus {
  @Field(() => Float, {
    description: 'The percentage of visitors that setEntrance lets in. The same on every node.',
  })
  entrancePercent!: number;

  @Field(() => Boolean, { description: 'Whether the node is shedding load automatically.' })
  overloaded!: boolean;

  @Field(() => Float, { description: "The latest delay of the node's event loop." })
  loopDelayMs!: number;

  @Field(() => Int, { description: "Visitors' requests that are in progress." })
  inFlight!: number;

  @Field(() => Float, { description: 'Requests and sockets refused at the entrance since start-up.' })
  turnedAway!: number;

  @Field(() => Int, { description: 'Open WebSockets.' })
  sockets!: number;
}

@Resolver()
export class EntranceResolver {
  constructor(
    private readonly entrance: Entrance,
    private readonly quota: SocketQuota,
  ) {}

  @Allow('METRICS')
  @Query(() => NodeStatus, { description: 'Admin. The load on this node.' })
  status(): NodeStatus {
    const {
      openPercent: entrancePercent,
      isOverloaded: overloaded,
      loopDelayMs,
      inFlight,
      turnedAway,
    } = this.entrance;
    return { entrancePercent, overloaded, loopDelayMs, inFlight, turnedAway, sockets: this.quota.open };
  }

  @Allow('SALES')
  @Mutation(() => NodeStatus, {
    description:
      'Admin. Lets in only a percentage of visitors, on every node. It does not affect buyers with a turn or a held order, admin calls or open sockets.',
  })
  async setEntrance(
    @Arg('percent', () => Int, { description: 'From 0 (shut) to 100 (fully open).' }) percent: number,
    @Arg('overSeconds', () => Int, {
      defaultValue: 0,
      description: 'Changes the percentage gradually over this many seconds, at most 3,600.',
    })
    overSeconds: number,
  ): Promise<NodeStatus> {
    await this.entrance.set(
      checked('percent', whole(0, 100), percent),
      checked('overSeconds', whole(0, 3600), overSeconds),
    );
    return this.status();
  }
}
