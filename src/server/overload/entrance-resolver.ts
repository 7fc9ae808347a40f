import { Arg, Field, Float, Int, Mutation, ObjectType, Query, Resolver } from 'type-graphql';
import { checked, whole } from '../../api/input.js';
import { Allow } from '../../api/roles.js';
import type { Entrance } from './entrance.js';
import type { SocketQuota } from './socket-quota.js';

@ObjectType({ description: 'How the node that answered is doing.' })
class NodeStatus {
  @Field(() => Float, {
    description: 'The share of visitors let in by hand, from 0 to 100. The same on every node.',
  })
  entrancePercent!: number;

  @Field(() => Boolean, { description: 'Whether it is shedding load of its own accord.' })
  overloaded!: boolean;

  @Field(() => Float, { description: 'How late its event loop last was.' })
  loopDelayMs!: number;

  @Field(() => Int, { description: "Visitors' requests being worked on." })
  inFlight!: number;

  @Field(() => Float, { description: 'Requests and sockets refused at the entrance since it started.' })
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
      'Admin. Lets only a share of visitors in, on every node. Holders of a turn or a held order, admin calls and open sockets carry on.',
  })
  async setEntrance(
    @Arg('percent', () => Int, { description: '0 shuts it, and 100 opens it wide.' }) percent: number,
    @Arg('overSeconds', () => Int, {
      defaultValue: 0,
      description: 'Moves there by degrees over this long; at most 3,600.',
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
